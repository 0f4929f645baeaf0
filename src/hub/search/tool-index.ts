import { isObject } from '../../protocol/json.ts'
import type { Tool } from '../../protocol/types.ts'
import { piecesOf, stem, wordsOf } from './words.ts'

/** Ranks tools against a request in plain words, with no model. */
export class ToolIndex {
  readonly #tools: readonly Tool[]
  readonly #terms: Set<string>[]

  constructor(tools: readonly Tool[]) {
    this.#tools = tools
    this.#terms = tools.map((tool) => {
      const { properties } = tool.inputSchema
      return termsOf([tool.name, tool.description, ...Object.keys(isObject(properties) ? properties : {})].join(' '))
    })
  }

  /** The tools that match, best first. */
  search(query: string, limit = 5): Tool[] {
    const terms = [...termsOf(query)]
    return this.#tools
      .map((tool, id) => ({ tool, score: terms.filter((term) => this.#terms[id]?.has(term)).length }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .slice(0, limit)
      .map(({ tool }) => tool)
  }
}

const termsOf = (text: string): Set<string> => new Set(wordsOf(text).flatMap((word) => [stem(word), ...piecesOf(word)]))
