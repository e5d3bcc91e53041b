// The real Phoenix client, driven through pipes: [event, payload] in, and the same out.
// usage: node client.js URL TOKEN JOIN_PAYLOAD

import { createInterface } from "node:readline";
import { Socket } from "phoenix";
import WebSocket from "ws";

const [url, token, joining] = process.argv.slice(2);
const report = (event) => (payload) => console.log(JSON.stringify([event, payload ?? {}]));

const socket = new Socket(url, {
  transport: WebSocket,
  params: { token },
  reconnectAfterMs: () => 100,
  rejoinAfterMs: () => 100,
  timeout: 45_000,
});
socket.connect();

const channel = socket.channel("agent:default", JSON.parse(joining));
const events = ["delta", "tool_call", "tool_result", "done", "error", "watch", "permission", "notice"];
for (const event of events) channel.on(event, report(event));
channel.join().receive("ok", report("joined")).receive("error", report("join refused"));

for await (const line of createInterface({ input: process.stdin })) {
  const [event, payload] = JSON.parse(line);
  if (event === "heartbeat") socket.ping(() => report("heartbeat ok")());
  else if (event === "leave") channel.leave().receive("ok", report("left"));
  else channel.push(event, payload).receive("ok", report(`${event} ok`)).receive("error", report(`${event} refused`));
}
socket.disconnect(() => process.exit());
