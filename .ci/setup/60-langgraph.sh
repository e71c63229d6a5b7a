# LangGraph's own server, whose replies ours are compared with, and the packages that its project templates import.
# They get a folder of their own, since they are large and that server wants an older TypeScript.
langgraph_prefix="$CI_SCRATCH/langgraph"

install_langgraph() {
  mkdir -p "$langgraph_prefix"
  npm install --prefix "$langgraph_prefix" --no-audit --no-fund --ignore-scripts --loglevel=error \
    @langchain/langgraph-api@1.7.0 @langchain/langgraph@1.7.5 @langchain/langgraph-checkpoint@1.2.3 \
    @langchain/langgraph-sdk@1.17.0 @langchain/core@1.5.1 zod@4.6.7 \
    langchain@1.6.7 deepagents@1.16.2 @langchain/anthropic@1.6.6 @langchain/openai@1.8.5
}
in_background install_langgraph

export META_HARNESS_TEST_LANGGRAPH="$langgraph_prefix"
