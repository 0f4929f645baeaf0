/** BM25's saturation: how soon more of the same term stops counting. */
const K1 = 0.8
/** Among a few dozen tools, a word that one has is not much more telling than a word that three have. */
const SMOOTHING = 2

interface Posting {
  /** How rare the term is. */
  idf: number
  ids: Uint32Array
  /** What the term adds to the score of each of those tools. */
  scores: Float32Array
}

/** An inverted index whose BM25 scores are worked out in advance, so that a query only adds them up. */
export class Postings {
  readonly #termIds = new Map<string, number>()
  readonly #building: { ids: number[]; weights: number[] }[] = []
  readonly #finished: (Posting | undefined)[] = []
  readonly #toolCount: number

  constructor(toolCount: number) {
    this.#toolCount = toolCount
  }

  /** The number under which a term is added. */
  intern(term: string): number {
    let id = this.#termIds.get(term)
    if (id === undefined) {
      id = this.#building.push({ ids: [], weights: [] }) - 1
      this.#termIds.set(term, id)
    }
    return id
  }

  /** Notes an occurrence. Tools must come in order, and all before the first `get`. */
  add(termId: number, toolId: number, weight: number): void {
    const { ids, weights } = this.#building[termId] as { ids: number[]; weights: number[] }
    const last = ids.length - 1
    if (ids[last] === toolId) weights[last] = (weights[last] as number) + weight
    else {
      ids.push(toolId)
      weights.push(weight)
    }
  }

  get(term: string): Posting | undefined {
    return this.#finished[this.#termIds.get(term) ?? -1]
  }

  finish(): void {
    for (const { ids, weights } of this.#building.splice(0)) {
      const idf = Math.log(1 + (this.#toolCount - ids.length + 0.5) / (ids.length + SMOOTHING))
      const scores = new Float32Array(weights.map((weight) => (idf * weight * (K1 + 1)) / (weight + K1)))
      this.#finished.push({ idf, ids: new Uint32Array(ids), scores })
    }
  }
}
