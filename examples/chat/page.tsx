// A chat page on the SDK's `useStream`. Nothing in it is particular to meta-harness but the URL.
import type { Message } from "@langchain/langgraph-sdk";
import { useStream } from "@langchain/langgraph-sdk/react";
import { type ReactNode, useState } from "react";
import { createRoot } from "react-dom/client";

const API_URL = "http://127.0.0.1:8765/langgraph";

localStorage.secret ??= crypto.randomUUID();
const HEADERS = { authorization: `Bearer ${localStorage.secret}` };

type Chat = ReturnType<typeof useStream<{ messages: Message[] }, { InterruptType: { tool: string; text: string } }>>;

function textOf(message: Message): string {
  const calls = message.type === "ai" ? (message.tool_calls ?? []) : [];
  if (calls.length > 0) return calls.map(({ name, args }) => `Calls ${name} with ${JSON.stringify(args)}`).join("\n");
  const { content } = message;
  return typeof content === "string" ? content : content.map((part) => ("text" in part ? part.text : "")).join("");
}

function TextForm(props: { label: string; text?: string; disabled: boolean; onSubmit(text: string): void }): ReactNode {
  return (
    <form action={(form) => props.onSubmit(String(form.get("text")))}>
      <input name="text" aria-label={props.label} defaultValue={props.text} required autoComplete="off" />
      <button type="submit" disabled={props.disabled}>
        {props.label}
      </button>
    </form>
  );
}

function Bubble({ chat, message }: { chat: Chat; message: Message }): ReactNode {
  const [isEditing, setEditing] = useState(false);
  const { firstSeenState, branch = "", branchOptions = [] } = chat.getMessagesMetadata(message) ?? {};
  const at = branchOptions.indexOf(branch);
  const turnTo = (label: string, option: string | undefined): ReactNode => (
    <button
      type="button"
      disabled={option === undefined || chat.isLoading}
      onClick={() => chat.setBranch(option ?? "")}
    >
      {label}
    </button>
  );

  // A run from the checkpoint before the message makes a branch, and the first version stays in the history.
  function edit(content: string): void {
    setEditing(false);
    void chat.submit({ messages: [{ type: "human", content }] }, { checkpoint: firstSeenState?.parent_checkpoint });
  }

  return (
    <article className={message.type}>
      {isEditing ? (
        <TextForm label="Save" text={textOf(message)} disabled={chat.isLoading} onSubmit={edit} />
      ) : (
        <p>{textOf(message)}</p>
      )}
      {message.type === "human" && !isEditing && (
        <nav>
          <button type="button" disabled={chat.isLoading || !firstSeenState} onClick={() => setEditing(true)}>
            Edit
          </button>
          {branchOptions.length > 1 && (
            <>
              {turnTo("Previous", branchOptions[at - 1])} {at + 1} of {branchOptions.length}
              {turnTo("Next", branchOptions[at + 1])}
            </>
          )}
        </nav>
      )}
    </article>
  );
}

function Page(): ReactNode {
  const [threadId, setThreadId] = useState(location.hash.slice(1) || null);
  const chat: Chat = useStream({
    apiUrl: API_URL,
    assistantId: "chat",
    defaultHeaders: HEADERS,
    threadId,
    onThreadId(id) {
      history.replaceState(null, "", `#${id}`);
      setThreadId(id);
    },
    fetchStateHistory: { limit: 200 },
    reconnectOnMount: true,
  });
  const question = chat.isLoading ? undefined : chat.interrupts[0]?.value;
  const answer = (label: string): ReactNode => (
    <button type="button" onClick={() => chat.submit(null, { command: { resume: label.toLowerCase() } })}>
      {label}
    </button>
  );

  return (
    <div aria-busy={chat.isLoading}>
      <p>
        The model is a fixture that repeats what you say. Start a message with “email” to have it call a tool.{" "}
        <a href="./">New chat</a>
      </p>
      {chat.messages.map((message) => (
        <Bubble key={message.id} chat={chat} message={message} />
      ))}
      {question && (
        <aside>
          Allow {question.tool} to send “{question.text}”? {answer("Approve")} {answer("Reject")}
        </aside>
      )}
      {chat.error instanceof Error && <aside role="alert">{chat.error.message}</aside>}
      <TextForm
        label="Send"
        disabled={chat.isLoading || question !== undefined}
        onSubmit={(content) => chat.submit({ messages: [{ type: "human", content }] })}
      />
    </div>
  );
}

createRoot(document.querySelector("main") as HTMLElement).render(<Page />);
