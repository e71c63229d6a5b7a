ARG NODE=22

# The full image has the compiler that better-sqlite3 needs where it has no prebuilt addon.
FROM node:${NODE}-bookworm AS build
WORKDIR /opt/meta-harness
COPY . .
RUN npm ci --no-audit --no-fund && npm prune --omit=dev --ignore-scripts

FROM node:${NODE}-bookworm-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends bubblewrap ca-certificates git python3 tini \
  && rm -rf /var/lib/apt/lists/*
WORKDIR /opt/meta-harness
COPY --from=build /opt/meta-harness/node_modules node_modules
COPY --from=build /opt/meta-harness/fixtures fixtures
COPY --from=build /opt/meta-harness/dist dist
COPY --from=build /opt/meta-harness/package.json /opt/meta-harness/LICENSE ./
RUN ln -s /opt/meta-harness/dist/cli.js /usr/local/bin/meta-harness && install -d -o node -g node /project

USER node
WORKDIR /project
# tini reaps what sandboxed commands leave behind.
ENTRYPOINT ["tini", "--", "meta-harness"]
CMD ["worker"]
