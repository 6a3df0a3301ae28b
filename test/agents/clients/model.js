// A model that follows a script, in the dialect of each client's API.
import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";

const TOKENS = { input_tokens: 1, output_tokens: 1, total_tokens: 2 };

/** Each says which request it takes, how many tool results that holds, and how to stream a call or, without one, a last word. */
const DIALECTS = [
  {
    path: "/v1/messages",
    results: ({ messages }) => messages.flatMap(({ content }) => content).filter(({ type }) => type === "tool_result"),
    stream(call, id) {
      const [block, delta] = call
        ? [
            { type: "tool_use", id, name: call.name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
          ]
        : [
            { type: "text", text: "" },
            { type: "text_delta", text: "Finished." },
          ];
      return [
        {
          type: "message_start",
          message: { id, type: "message", role: "assistant", model: "scripted", content: [], usage: TOKENS },
        },
        { type: "content_block_start", index: 0, content_block: block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage: TOKENS },
        { type: "message_stop" },
      ];
    },
  },
  {
    path: "/v1/responses",
    results: ({ input }) => input.filter(({ type }) => type === "function_call_output"),
    stream(call, id) {
      const item = call
        ? {
            type: "function_call",
            call_id: id,
            namespace: call.namespace,
            name: call.name,
            arguments: JSON.stringify(call.input),
          }
        : { type: "message", id, role: "assistant", content: [{ type: "output_text", text: "Finished." }] };
      return [
        { type: "response.created", response: { id } },
        { type: "response.output_item.done", item },
        { type: "response.completed", response: { id, usage: TOKENS } },
      ];
    },
  },
  {
    path: ":streamGenerateContent",
    results: ({ contents }) => contents.flatMap(({ parts }) => parts).filter((part) => part.functionResponse),
    stream(call) {
      const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "Finished." };
      return [{ candidates: [{ index: 0, content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
    },
  },
  {
    path: "/v1/chat/completions",
    results: ({ messages }) => messages.filter(({ role }) => role === "tool"),
    stream(call, id) {
      const wanted = call && { name: call.name, arguments: JSON.stringify(call.input) };
      const said = call
        ? { tool_calls: [{ index: 0, id, type: "function", function: wanted }] }
        : { content: "Finished." };
      const choices = [
        { delta: { role: "assistant", ...said }, finish_reason: null },
        { delta: {}, finish_reason: call ? "tool_calls" : "stop" },
      ];
      const chunk = { id, object: "chat.completion.chunk", created: 0, model: "scripted" };
      return [...choices.map((choice) => ({ ...chunk, choices: [{ index: 0, ...choice }] })), "[DONE]"];
    },
  },
];

export class ScriptedModel {
  /** The body of every request so far. */
  heard = [];
  /** Gives the tool calls to make, in order, for the conversation in a request. */
  script = () => [];
  /** If set, it is called in place of giving the last word. */
  atEnd;
  #server = createServer((request, response) => this.#respond(request, response));

  async listen() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
    return this;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #respond(request, response) {
    const body = await readText(request);
    const dialect = DIALECTS.find(({ path }) => new URL(request.url, this.url).pathname.endsWith(path));
    if (dialect === undefined) return response.writeHead(404).end("{}");
    const asked = JSON.parse(body);
    // A request without tools is the client's own, such as for a title.
    const call = asked.tools?.length > 0 ? this.script(asked)[dialect.results(asked).length] : undefined;
    if (this.atEnd && !call && asked.tools?.length > 0) return this.atEnd();
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of dialect.stream(call, `id_${this.heard.push(body)}`)) {
      if (event.type) response.write(`event: ${event.type}\n`);
      response.write(`data: ${event === "[DONE]" ? event : JSON.stringify(event)}\n\n`);
    }
    return response.end();
  }
}
