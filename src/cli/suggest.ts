const LONGEST = 128

/** ` Did you mean "NAME"?` for the known name nearest to a mistyped one, or nothing when none is near. */
export function didYouMean(typed: string, known: Iterable<string>): string {
  const plain = (name: string): string =>
    name
      .slice(0, LONGEST)
      .toLowerCase()
      .replace(/[-_. ]/g, '')
  const word = plain(typed)
  const tolerance = Math.floor((word.length + 1) / 3)
  let best = { name: '', cost: Number.POSITIVE_INFINITY }
  for (const name of known) {
    const other = plain(name)
    const edits = distance(word, other)
    const related = Math.min(word.length, other.length) > 2 && (other.includes(word) || word.includes(other))
    if ((edits <= tolerance || related) && edits < best.cost) best = { name, cost: edits }
  }
  return best.name && ` Did you mean "${best.name}"?`
}

/** Edit distance, in which swapping two neighbours is one edit. */
function distance(a: string, b: string): number {
  const rows: number[][] = []
  const at = (i: number, j: number): number => rows[i]?.[j] ?? Number.POSITIVE_INFINITY
  for (let i = 0; i <= a.length; i++) {
    const row = [i]
    rows.push(row)
    for (let j = 1; j <= b.length; j++) {
      const change = at(i - 1, j - 1) + (a[i - 1] === b[j - 1] ? 0 : 1)
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? at(i - 2, j - 2) + 1 : change
      row.push(Math.min(at(i - 1, j) + 1, at(i, j - 1) + 1, change, swap))
    }
  }
  return at(a.length, b.length)
}
