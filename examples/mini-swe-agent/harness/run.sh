# No questions on a first start, and no download of LiteLLM's price list: the sandbox has no network.
export MSWEA_CONFIGURED=true LITELLM_LOCAL_MODEL_COST_MAP=true

# The gateway speaks Anthropic's API for its models, and OpenAI's for all others.
case $META_HARNESS_MODEL in
  anthropic/*) model=$META_HARNESS_MODEL ;;
  *) model=openai/${META_HARNESS_MODEL#*/} ;;
esac

exec mini --agent-class default --model "$model" --config "$META_HARNESS_CANDIDATE/prompts.yaml" --task "$(cat)"
