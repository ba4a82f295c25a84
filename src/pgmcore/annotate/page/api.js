// Requests to the server. Addresses are relative, so that they carry the page's token.

export async function request(path, body) {
  const options = body && {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}`, options).catch(() => {
    throw new Error("The server has stopped. Start it again and open its new address: earlier prompts are saved.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function download(path, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request(path)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Returns a function that runs one job at a time. Of the jobs given meanwhile, only the newest runs.
export function latestOnly() {
  let waiting = null;
  let busy = false;
  return async (job) => {
    waiting = job;
    if (busy) return;
    busy = true;
    try {
      while (waiting) {
        const next = waiting;
        waiting = null;
        await next();
      }
    } finally {
      busy = false;
    }
  };
}
