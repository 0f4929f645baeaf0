import { ToolIndex } from '../../hub/search/tool-index.ts'
import { stem, wordsOf } from '../../hub/search/words.ts'
import type { Tool } from '../../protocol/types.ts'
import { type Finding, warning } from './finding.ts'

/** The share of their words that two tools must have in common. */
const ALIKE = 0.75
/** How many of the search's best matches each tool is compared with, which keeps the work far below every pair. */
const NEIGHBOURS = 4

const termsOf = (text = ''): Set<string> => new Set(wordsOf(text).map(stem))

function overlap(a: Set<string>, b: Set<string>): number {
  const shared = [...a].filter((term) => b.has(term)).length
  return shared && shared / (a.size + b.size - shared)
}

/** Why a model could take one tool for the other, if it could. */
function likeness(a: Tool, b: Tool): string | undefined {
  const letters = ({ name }: Tool): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '')
  if (letters(a) && letters(a) === letters(b)) return 'the names differ only in case or punctuation'
  if (a.description && a.description.trim() === b.description?.trim()) return 'the descriptions are the same'
  const [first, second] = [termsOf(a.description), termsOf(b.description)]
  // Such as start_job and stop_job: what tells the names apart also tells the descriptions apart.
  const hasOwnWord = (tool: Tool, own: Set<string>, other: Set<string>): boolean =>
    [...termsOf(tool.name)].some((term) => own.has(term) && !other.has(term))
  if (hasOwnWord(a, first, second) && hasOwnWord(b, second, first)) return undefined
  const share = overlap(first, second)
  return share >= ALIKE ? `the descriptions share ${Math.round(share * 100)}% of their words` : undefined
}

/** Pairs of tools that a model will confuse. Each tool is reported once, against an earlier one. */
export function* checkLikeness(tools: Tool[]): Iterable<Finding> {
  const index = new ToolIndex(tools)
  const earlier = new Set<Tool>()
  for (const tool of tools) {
    const queries = [tool.name, tool.description?.slice(0, 500) ?? '']
    const rivals = queries.flatMap((query) => index.search(query, NEIGHBOURS)).filter((other) => earlier.has(other))
    const rival = rivals.find((other) => likeness(tool, other))
    earlier.add(tool)
    if (!rival) continue
    const problem = `A model will confuse it with ${rival.name}: ${likeness(tool, rival)}.`
    yield { ...warning('alike', problem, 'Merge the two, or say in each when to use the other.'), tool: tool.name }
  }
}
