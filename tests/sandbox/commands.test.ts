import { expect, onTestFinished, test } from "vitest";
import { openSandbox } from "../../src/sandbox/open.ts";
import { project } from "../support/cli.ts";
import { tempFolder } from "../support/folders.ts";
import { sandboxSpec, TEST_IMAGE, uniqueTag } from "../support/sandboxes.ts";

const noEngine = () => ({ DOCKER_HOST: `unix://${tempFolder()}/none.sock` });

test("image build makes an image in which trials run", async (context) => {
  const spec = sandboxSpec(context, "docker");
  const tag = uniqueTag();

  expect(await project().json("image", "build", "--from", TEST_IMAGE, "--tag", tag)).toEqual({
    image: tag,
    from: TEST_IMAGE,
  });

  const box = await openSandbox({ ...spec, image: tag }, tempFolder());
  onTestFinished(() => box.close());
  expect((await box.exec("git init -q && node -p 1 && python -c 'print(2)'")).stdout).toBe("1\n2\n");
});

test("image build without an engine, or with a name that is none, is bad input", async () => {
  const { cli } = project({ env: noEngine() });

  expect(await cli("image", "build")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("No Docker engine"),
  });
  expect(await cli("image", "build", "--from", "a\nRUN b")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("image's name"),
  });
});
