// `node calls.mjs NAME` uses one client as its own manual does. None of this knows of whystop.

const messages = [{ role: "user", content: "Hello" }];
const [GPT, CLAUDE, GEMINI] = ["gpt-5-mini", "claude-sonnet-4-5", "gemini-2.5-flash"];

async function withAiSdk(model) {
  const { generateText, streamText } = await import("ai");
  console.log((await generateText({ model, prompt: "Hello" })).text);
  console.log(await streamText({ model, prompt: "Hello" }).text);
}

const clients = {
  async openai() {
    const { OpenAI } = await import("openai");
    const client = new OpenAI();
    console.log((await client.responses.create({ model: GPT, input: "Hello" })).output_text);
    for await (const chunk of await client.chat.completions.create({ model: GPT, messages, stream: true })) {
      console.log(chunk.choices[0].delta.content);
    }
  },

  async azure() {
    const { AzureOpenAI } = await import("openai");
    const client = new AzureOpenAI({ apiVersion: "2024-10-21" });
    console.log((await client.chat.completions.create({ model: GPT, messages })).choices[0].message.content);
  },

  async envFile() {
    process.loadEnvFile(".env.local");
    await clients.openai();
  },

  async anthropic() {
    const { Anthropic } = await import("@anthropic-ai/sdk");
    console.log(await new Anthropic().messages.stream({ model: CLAUDE, messages, max_tokens: 500 }).finalText());
  },

  async gemini() {
    const { GoogleGenAI } = await import("@google/genai");
    const client = new GoogleGenAI({});
    const file = await client.files.upload({ file: new Blob(["Some notes"], { type: "text/plain" }) });
    const contents = [{ fileData: { fileUri: file.uri, mimeType: file.mimeType } }, "Hello"];
    console.log((await client.models.generateContent({ model: GEMINI, contents })).text);
  },

  aiSdkOpenai: async () => withAiSdk((await import("@ai-sdk/openai")).openai(GPT)),
  aiSdkAnthropic: async () => withAiSdk((await import("@ai-sdk/anthropic")).anthropic(CLAUDE)),
  aiSdkGoogle: async () => withAiSdk((await import("@ai-sdk/google")).google(GEMINI)),
};

await clients[process.argv[2]]();
