#include "core/pool.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>

#include "core/system.h"

namespace pgm {
namespace {

constexpr int kMaxThreads = 256;

struct Loop {
  int64_t count;
  void (*task)(const void*, int64_t);
  const void* context;
  std::atomic<int64_t> next = 0;
  std::atomic_flag failed{};
  std::exception_ptr error{};

  void work() {
    try {
      for (int64_t index = next++; index < count; index = next++) task(context, index);
    } catch (...) {
      if (!failed.test_and_set()) error = std::current_exception();
      next = count;
    }
  }
};

class Pool {
 public:
  void run(Loop& loop, int helpers) {
    std::unique_lock lock(mutex_);
    if (loop_) {
      lock.unlock();
      return loop.work();
    }
    try {
      for (; workers_ < helpers; ++workers_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      // Out of threads: the ones that exist do the work.
    }
    loop_ = &loop;
    seats_ = helpers;
    lock.unlock();
    started_.notify_all();
    loop.work();
    lock.lock();
    seats_ = 0;
    finished_.wait(lock, [this] { return active_ == 0; });
    loop_ = nullptr;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      started_.wait(lock, [this] { return seats_ > 0; });
      --seats_;
      ++active_;
      Loop& loop = *loop_;
      lock.unlock();
      loop.work();
      lock.lock();
      if (--active_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;
  std::condition_variable started_, finished_;
  Loop* loop_ = nullptr;
  int workers_ = 0;
  int seats_ = 0;  // How many more workers may join the current loop.
  int active_ = 0;
};

// Never destroyed: its threads outlive main(). A forked child has none of them, and may have inherited a
// locked mutex, so it abandons the parent's pool for a new one.
Pool* pool = [] {
  after_fork_in_child([] { pool = new Pool; });
  return new Pool;
}();

}  // namespace

void run_parallel(int64_t count, int threads, void (*task)(const void*, int64_t), const void* context) {
  Loop loop{count, task, context};
  pool->run(loop, static_cast<int>(std::min<int64_t>(std::min(threads, kMaxThreads), count)) - 1);
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace pgm
