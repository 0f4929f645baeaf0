/** A seeded source of choices, so that a failing property test fails the same way again. */
export function random(seed) {
  let state = seed >>> 0 || 1
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return state / 2 ** 32
  }
  const int = (below) => Math.floor(next() * below)
  const pick = (choices) => choices[int(choices.length)]
  return {
    next,
    int,
    pick,
    /** Up to `most` pieces, joined. */
    text: (pieces, most) => Array.from({ length: int(most + 1) }, () => pick(pieces)).join(''),
    /** The bytes, cut at random places. */
    chunks(bytes, longest = 8) {
      const chunks = []
      for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
        chunks.push(bytes.subarray(at, at + 1 + int(longest)))
      return chunks
    },
  }
}
