import type { Line } from "./text.ts";

export interface FormSpec {
  title: string;
  hints: Record<string, string>;
  /** One field each. */
  labels: string[];
  /** Moving down from the last field adds another like it. */
  grows?: boolean;
  initial?: string;
  /** Shown in place of the panes. */
  notes?: Line[];
  complete?(text: string): string;
  onChange?(text: string): Promise<void>;
  onCancel?(): Promise<void>;
  /** If it throws, the form stays open with what was typed. */
  submit(texts: string[]): Promise<void>;
}

interface Field {
  label: string;
  characters: string[];
}

/** A few lines of input, with the usual editing keys. */
export class Form {
  readonly fields: Field[];
  /** Why the last submission was refused. */
  problem: string | undefined;
  row = 0;
  cursor: number;

  constructor(readonly spec: FormSpec) {
    this.fields = spec.labels.map((label) => ({ label, characters: [...(spec.initial ?? "")] }));
    this.cursor = this.field.characters.length;
  }

  get texts(): string[] {
    return this.fields.map((field) => field.characters.join(""));
  }

  private get field(): Field {
    return this.fields[this.row] as Field;
  }

  /** `key` is one character, or a key's name. */
  edit(key: string): void {
    const { field, cursor } = this;
    const { characters } = field;
    if ([...key].length === 1) characters.splice(this.cursor++, 0, key);
    else if (key === "backspace" && cursor > 0) characters.splice(--this.cursor, 1);
    else if (key === "ctrl-d") characters.splice(cursor, 1);
    else if (key === "left") this.cursor = Math.max(0, cursor - 1);
    else if (key === "right") this.cursor = Math.min(characters.length, cursor + 1);
    else if (key === "home" || key === "ctrl-a") this.cursor = 0;
    else if (key === "end" || key === "ctrl-e") this.cursor = characters.length;
    else if (key === "ctrl-u") this.replace("");
    else if (key === "tab" && this.spec.complete) this.replace(this.spec.complete(characters.join("")));
    else if (key === "down" || key === "tab") this.moveRow(1);
    else if (key === "up") this.moveRow(-1);
  }

  private replace(text: string): void {
    this.field.characters = [...text];
    this.cursor = this.field.characters.length;
  }

  private moveRow(by: number): void {
    const { label, characters } = this.field;
    if (this.spec.grows && this.row + by === this.fields.length && characters.length > 0) {
      this.fields.push({ label, characters: [] });
    }
    this.row = Math.max(0, Math.min(this.row + by, this.fields.length - 1));
    this.cursor = this.field.characters.length;
  }
}
