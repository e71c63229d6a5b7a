// Who is calling, and what the project's `auth` handlers let them do. The handlers are those of the SDK's `Auth`.
import { InputError, MetaHarnessError } from "../../base/errors.ts";
import { contains, labelsOf, type Metadata } from "./labels.ts";

export interface User extends Metadata {
  identity: string;
  permissions: string[];
}

type Handler = (event: Metadata) => unknown;

export interface AuthHandlers {
  authenticate(request: Request): unknown;
  callbacks?: Record<string, Handler | undefined>;
}

/** What a handler threw to turn a request away, with the SDK's `HTTPException`. */
export class Refusal extends InputError {
  constructor(
    readonly status: number,
    message: string,
    readonly headers: ConstructorParameters<typeof Headers>[0] = {},
  ) {
    super("refused", message);
  }
}

async function askHandler(call: () => unknown): Promise<unknown> {
  try {
    return await call();
  } catch (error) {
    const { status, headers, message } = (error ?? {}) as Partial<Refusal>;
    throw typeof status === "number" && headers ? new Refusal(status, message || "Unauthorized", headers) : error;
  }
}

export function handlersOf(auth: unknown, file: string): AuthHandlers {
  const handlers = (auth as { "~handlerCache"?: Partial<AuthHandlers> } | undefined)?.["~handlerCache"];
  if (handlers?.authenticate) return handlers as AuthHandlers;
  throw new InputError(
    "bad_config",
    `${file}: auth must name a new Auth() of the SDK that has an authenticate handler.`,
  );
}

const badHandler = (problem: string): MetaHarnessError =>
  new MetaHarnessError("bad_auth", `An auth handler ${problem}.`);

const isPlain = (value: unknown): boolean => value === null || ["string", "number", "boolean"].includes(typeof value);

/** The metadata that a resource must contain. What cannot be understood lets nobody in. */
function requiredBy(filters: object): Metadata {
  const required = Object.entries(filters).map(([key, filter]) => {
    if (isPlain(filter)) return [key, filter];
    const [[operator, operand] = [], other] = Object.entries(filter ?? {});
    const members = [operand].flat();
    if (!other && operator === "$eq" && isPlain(operand)) return [key, operand];
    if (!other && operator === "$contains" && members.length > 0 && members.every(isPlain)) return [key, members];
    throw badHandler(`gave a filter on "${key}" that is neither a plain value, {$eq} nor {$contains}`);
  });
  return Object.fromEntries(required);
}

export class Filter {
  constructor(private readonly required: Metadata = {}) {}

  get labels(): string[] {
    return labelsOf(this.required);
  }

  admits(metadata: unknown): boolean {
    return contains(metadata, this.required);
  }
}

export class Caller {
  /** With neither, it is whoever holds the server's token, and may do anything. */
  constructor(
    readonly user?: User,
    private readonly handlers?: AuthHandlers,
  ) {}

  static async of(handlers: AuthHandlers, request: Request): Promise<Caller> {
    const answer = await askHandler(() => handlers.authenticate(request));
    const user = (typeof answer === "string" ? { identity: answer } : answer) as Partial<User> | undefined;
    if (typeof user?.identity !== "string" || user.identity === "" || user.is_authenticated === false)
      throw new Refusal(401, "The project's authenticate handler gave no user.");
    const { identity, permissions = [] } = user;
    return new Caller({ display_name: identity, is_authenticated: true, ...user, identity, permissions }, handlers);
  }

  /** Asks the most specific handler, which may change `value`. As in LangGraph, what has no handler is allowed. */
  async permit(event: `${"threads" | "assistants" | "store"}:${string}`, value: object): Promise<Filter> {
    const { user, handlers } = this;
    const [resource = "", action] = event.split(":");
    const handler = [event, resource, `*:${action}`, "*"].map((key) => handlers?.callbacks?.[key]).find(Boolean);
    if (!handler) return new Filter();
    const verdict = await askHandler(() =>
      handler({ event, resource, action, value, user, permissions: user?.permissions }),
    );
    if (verdict === false) throw new Refusal(403, `The project's auth handler does not allow ${event}.`);
    if (verdict === true || verdict === undefined || verdict === null) return new Filter();
    if (typeof verdict !== "object")
      throw badHandler(`gave a ${typeof verdict} for ${event}, not a filter or a boolean`);
    return new Filter(requiredBy(verdict));
  }
}
