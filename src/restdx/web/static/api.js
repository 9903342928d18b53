// Talking to the server, with errors in the words of the page.

const UNREADABLE = "A file was changed or moved after you chose it. Choose it again.";
const SILENT = "The server does not answer. Check that restdx serve is still running.";

function authorisation() {
  const token = document.getElementById("token").value.trim();
  return token ? { Authorization: `Bearer ${token.replace(/[^ -~]/g, "?")}` } : {};
}

// A browser gives one error for a file that it cannot read and for a server that is gone.
async function causeOfFailure(body) {
  const files = body ? [...body.values()].filter((value) => value instanceof File) : [];
  const reads = await Promise.allSettled(files.map((file) => file.stream().getReader().read()));
  return reads.some((read) => read.status === "rejected") ? UNREADABLE : SILENT;
}

export function call(method, path, body, onUpload) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, `api/${path}`);
    request.responseType = "json";
    for (const [name, value] of Object.entries(authorisation())) request.setRequestHeader(name, value);
    if (onUpload) request.upload.onprogress = (event) => onUpload(event.loaded / event.total);
    request.onload = () => {
      if (request.status === 200) return resolve(request.response);
      const detail = request.response?.detail ?? `The server failed (${request.status}). Try again, or see its log.`;
      const message = request.status === 401 ? "That is not this server's token. Enter it again." : detail;
      reject(Object.assign(new Error(message), { status: request.status }));
    };
    request.onerror = async () => reject(new Error(await causeOfFailure(body)));
    request.send(body);
  });
}

// This is sent even while the page closes.
export function forget(upload) {
  return fetch(`api/uploads/${upload}`, { method: "DELETE", headers: authorisation(), keepalive: true }).catch(() => {});
}

export function form(fields, files = [], additions = []) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) data.set(name, value);
  for (const [path, file] of files) data.append("files", file, path);
  for (const [path, file] of additions) data.append("additions", file, path);
  return data;
}
