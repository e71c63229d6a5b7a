import { Command, InvalidArgumentError } from "commander";
import { InputError } from "../../base/errors.ts";
import { DEFAULT_IMAGE, IMAGE_NAME } from "../../sandbox/sandbox.ts";
import { action } from "../action.ts";

function imageName(text: string): string {
  if (IMAGE_NAME.test(text)) return text;
  throw new InvalidArgumentError("Give an image's name, such as debian:12.");
}

const buildCommand = new Command("build")
  .description("Build the image that --sandbox docker uses: bash, git, Node and Python")
  .option("--from <image>", "the Debian-based image to build on", imageName, "node:22-bookworm-slim")
  .option("--tag <name>", "the name to give it", imageName, DEFAULT_IMAGE)
  .action(
    action(async ({ output }, { from, tag }: { from: string; tag: string }) => {
      const { engineProblem } = await import("../../sandbox/docker-engine.ts");
      const { buildSandboxImage } = await import("../../sandbox/docker-image.ts");
      const problem = await engineProblem();
      if (problem) throw new InputError("sandbox_unavailable", problem);
      await buildSandboxImage(from, { tag, onLog: (line) => output.note(line) });
      output.result({ image: tag, from }, `Built ${tag}.`);
      output.next("benchmark", "--sandbox", "docker", ...(tag === DEFAULT_IMAGE ? [] : ["--image", tag]));
    }),
  );

export const imageCommand = new Command("image")
  .description("Manage the Docker image for trials")
  .addCommand(buildCommand);
