// The socket to the server. It answers requests in order, and reports every change, whichever tab made it.

const RETRY_MS = 1500;
const waiting = new Map();
let socket;
let requests = 0;

// The request may or may not have been carried out.
const lost = () => Object.assign(new Error("the server cannot be reached"), { unsaved: true });

export function connect(onNews, onLoss) {
  // The address is relative, so that it carries the page's token.
  socket = new WebSocket(new URL("api/socket", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    const { reply, result, error, unsaved, ...news } = JSON.parse(data);
    onNews(news);
    if (error) waiting.get(reply)?.reject(Object.assign(new Error(error), { unsaved }));
    else waiting.get(reply)?.resolve(result);
    waiting.delete(reply);
  };
  socket.onclose = () => {
    for (const { reject } of waiting.values()) reject(lost());
    waiting.clear();
    onLoss();
    setTimeout(connect, RETRY_MS, onNews, onLoss);
  };
}

export function request(message) {
  if (socket.readyState !== WebSocket.OPEN) return Promise.reject(lost());
  socket.send(JSON.stringify({ ...message, request: ++requests }));
  return new Promise((resolve, reject) => waiting.set(requests, { resolve, reject }));
}

// Returns a function that runs one job at a time. Of the jobs given meanwhile, only the newest runs.
export function latestOnly(onError) {
  let next = null;
  let busy = false;
  return async (job) => {
    next = job;
    if (busy) return;
    busy = true;
    while (next) {
      const current = next;
      next = null;
      await current().catch(onError);
    }
    busy = false;
  };
}
