// The least that a Node program can do: send prepared requests, 32 at a time, and parse the answers.
// Its argument is a JSON file with a server and rounds of requests.
import { readFileSync } from "node:fs";
import { Agent, request } from "node:https";

const WIDTH = 32;
const { server, ca, token, rounds } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const agent = new Agent({ keepAlive: true, ca });
const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };

function send({ method, path, body }) {
  return new Promise((resolve, reject) => {
    request(server + path, { method, agent, headers }, (response) => {
      const chunks = [];
      response.on("data", (chunk) => chunks.push(chunk));
      response.on("end", () => {
        const text = Buffer.concat(chunks).toString();
        if (response.statusCode < 300) resolve(JSON.parse(text));
        else reject(new Error(`${method} ${path}: ${text}`));
      });
    })
      .on("error", reject)
      .end(body && JSON.stringify(body));
  });
}

for (const round of rounds) {
  const queue = round.values();
  const worker = async () => {
    for (const one of queue) await send(one);
  };
  await Promise.all(Array.from({ length: WIDTH }, worker));
}
