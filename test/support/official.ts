// The official clients, each on every transport that it has.
import * as v2 from '@modelcontextprotocol/client'
import { StdioClientTransport as Stdio2 } from '@modelcontextprotocol/client/stdio'
import { Client as Client1 } from '@modelcontextprotocol/sdk/client/index.js'
import { SSEClientTransport as Sse1 } from '@modelcontextprotocol/sdk/client/sse.js'
import { StdioClientTransport as Stdio1 } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport as Http1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import * as types1 from '@modelcontextprotocol/sdk/types.js'

const SCHEMAS_1 = {
  'elicitation/create': types1.ElicitRequestSchema,
  'sampling/createMessage': types1.CreateMessageRequestSchema,
  'roots/list': types1.ListRootsRequestSchema,
  'notifications/resources/updated': types1.ResourceUpdatedNotificationSchema,
  'notifications/tools/list_changed': types1.ToolListChangedNotificationSchema,
}
const transports2 = { stdio: Stdio2, http: v2.StreamableHTTPClientTransport, sse: v2.SSEClientTransport }
const kinds = [
  { sdk: '1.x', era: 'legacy', Client: Client1, transports: { stdio: Stdio1, http: Http1, sse: Sse1 } },
  { sdk: '2.x', era: 'legacy', Client: v2.Client, transports: transports2 },
  { sdk: '2.x', era: 'modern', Client: v2.Client, transports: { ...transports2, sse: undefined } },
]

/** `connect(t, { command, args, env } | { url })` gives the client, the notifications that it heard, and a way to watch a URI. */
export const officialClients = kinds.flatMap(({ sdk, era, Client, transports }) =>
  Object.entries(transports)
    .filter(([, Transport]) => Transport)
    .map(([transport, Transport]) => ({
      name: `official ${sdk}, ${transport}, ${era}`,
      transport,
      era,
      async connect(t, target, { fetch, extensions } = {}) {
        const client = new Client(
          { name: 'official', version: '1.0.0' },
          {
            capabilities: { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} },
            ...(era === 'modern' && { versionNegotiation: { mode: 'auto' }, extensions }),
          },
        )
        const key = (method) => (sdk === '1.x' ? SCHEMAS_1[method] : method)
        const heard = []
        client.setRequestHandler(key('elicitation/create'), ({ params }) => ({
          action: 'accept',
          ...(params.mode !== 'url' && { content: { name: params.message === 'Second?' ? 'Grace' : 'Ada' } }),
        }))
        client.setRequestHandler(key('sampling/createMessage'), () => ({
          role: 'assistant',
          model: 'scripted',
          content: { type: 'text', text: 'Hi' },
        }))
        client.setRequestHandler(key('roots/list'), () => ({ roots: [{ uri: 'file:///project' }] }))
        for (const method of ['notifications/resources/updated', 'notifications/tools/list_changed']) {
          client.setNotificationHandler(key(method), () => void heard.push(method))
        }
        const link = transport === 'stdio' ? new Transport(target) : new Transport(new URL(target.url), { fetch })
        await client.connect(link)
        t.after(() => client.close())
        return {
          client,
          link,
          heard,
          call: (name, args = {}, options = {}) =>
            client.callTool({ name, arguments: args }, ...(sdk === '1.x' ? [undefined, options] : [options])),
          watch: (uri) =>
            era === 'modern'
              ? client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] })
              : client.subscribeResource({ uri }),
        }
      },
    })),
)
