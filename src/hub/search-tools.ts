import type { Tool } from '../protocol/types.ts'

export const DEFAULT_MATCHES = 5
const MAX_MATCHES = 25

/** The tool through which a model finds the others. */
export const SEARCH_TOOLS: Tool = {
  name: 'search_tools',
  description:
    'Find tools for a task. Returns the best matches with their parameters. ' +
    'Search once for each thing that you need to do, and again in other words if nothing fits.',
  inputSchema: {
    type: 'object',
    properties: {
      query: { type: 'string', description: 'What the tool should do, in the language of the tool descriptions.' },
      limit: { type: 'integer', minimum: 1, maximum: MAX_MATCHES, default: DEFAULT_MATCHES },
    },
    required: ['query'],
  },
  annotations: { readOnlyHint: true, openWorldHint: false },
}

/** The tool through which a host that lists tools only once reaches those that a search has found. */
export const CALL_TOOL: Tool = {
  name: 'call_tool',
  description: 'Call a tool that search_tools found.',
  inputSchema: {
    type: 'object',
    properties: {
      name: { type: 'string', description: 'The exact name of the tool.' },
      arguments: { type: 'object', description: "What the tool's inputSchema asks for.", additionalProperties: true },
    },
    required: ['name'],
  },
}
