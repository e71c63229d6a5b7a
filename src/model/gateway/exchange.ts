import type { ApiName, Json } from "../apis/api.ts";
import type { ModelReply, Refusal } from "../completion.ts";
import type { HttpReply } from "../http.ts";
import type { Usage } from "../usage.ts";

/** A request that the gateway has accepted. */
export interface Call {
  /** Its place among the trial's accepted requests, by arrival, from 0. */
  index: number;
  api: ApiName;
  /** The model that it goes to, whichever it named. */
  model: string;
  /** As the program sent it. */
  request: Json;
}

/** What a call got. It is plain data, and holds no key. */
export interface Answer {
  http: HttpReply;
  /** What the reply says; with several choices, the first. */
  result: ModelReply | Refusal;
  /** Absent if the server refused the request. */
  usage?: Usage;
  /** The id of a reply from Responses, which a later request may continue. */
  responseId?: string;
  ms: number;
}

export interface Exchange extends Call, Answer {
  /** It was answered from a record, and cost nothing. */
  replayed?: true;
  /** The program was waiting for another call at some time during this one. */
  overlapped?: true;
  /** The program hung up before the reply's end, as a client does before it tries again. */
  left?: true;
}

/** How a caller takes part in a trial's calls. What a hook throws ends the trial, and `serve` throws it on. */
export interface ExchangeHooks {
  /** Sees each accepted request before it is forwarded. If it gives an answer, nothing is forwarded or reserved. */
  answer?(call: Call): Answer | undefined | Promise<Answer | undefined>;
  /** Runs while the request is on its way. The program gets nothing of the reply until this has returned. */
  beforeReply?(call: Call): Promise<void>;
  /** Sees each finished exchange. The program gets the end of its reply only when this has returned. */
  record?(exchange: Exchange): void | Promise<void>;
}
