export async function shout({ text }) {
  const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: "any", max_tokens: 20, messages: [{ role: "user", content: text }] }),
  });
  return (await reply.json()).choices[0].message.content;
}
