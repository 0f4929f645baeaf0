/** English function words, and the fragments that contractions leave. */
const STOP_WORDS = new Set(
  `a about also am an and any are as at be because been being both but by can could d did do does doing don each either
  for from had has have having he her here him his how i if in into is it its itself just ll m may me might mine much must
  my myself of on onto or our ours please re s shall she should so some such t than that the their theirs them then
  there these they this those to too us ve very via was we were what when where whether which while who whom whose why
  will with would you your yours`.split(/\s+/),
)

/** Scripts that put no space between words. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー`
const RUNS = new RegExp(
  String.raw`([${UNSPACED}]+)|\p{Lu}{2,}s(?!\p{Ll})|\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+|(?:(?![${UNSPACED}])[\p{Lo}\p{M}])+`,
  'gu',
)
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, 'u')
const MAX_WORD = 40

/**
 * The words of a text or an identifier, in lower case and without function words. Chinese and other unspaced
 * scripts give each character and each pair, which needs no dictionary and so cannot cut a word in the wrong place.
 */
export function wordsOf(text: string): string[] {
  const plain = text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .normalize('NFC')
  const words: string[] = []
  for (const [run, unspaced] of plain.matchAll(RUNS)) {
    if (unspaced) {
      let previous = ''
      for (const character of unspaced) {
        if (previous) words.push(previous + character)
        words.push(character)
        previous = character
      }
    } else if (run.length <= MAX_WORD) {
      // The plural of an acronym, such as PRs, may be too short for the stemmer.
      const word = (run.length === 3 ? run.replace(/(?<=[A-Z]{2})s/, '') : run).toLowerCase()
      if (!STOP_WORDS.has(word)) words.push(word)
    }
  }
  return words
}

const DERIVATION =
  /(?<=.{4})(i[sz]ation|ational|ation|ator|ment|ness|ility|ity|ical|ally|ion|iz|at|al|ly|[eo]r|iv|ic|ful|abl|[ae]n[ct])$/

/** A word without its English endings, so that "translates", "translated" and "translation" meet. */
export function stem(word: string): string {
  if (word.length < 4) return word
  const singular = word.replace(/(?<=..)ies$/, 'y').replace(/(?<![su])s$/, '')
  const base = singular.replace(/(?<=..)ied$/, 'y').replace(/(?<=[aeiouy].*)(?<=...)(ing|(?<!e)ed)$/, '')
  const single = base === singular ? base : base.replace(/(?<=..)([^aeioulsz])\1$/, '$1')
  return single
    .replace(/(?<=...)e$/, '')
    .replace(DERIVATION, '')
    .replace(/(?<=...)[iy]$/, '')
}

/** The overlapping four-letter pieces of a word, which match it across derivations, compounds and typos. */
export function piecesOf(word: string): string[] {
  if (/^\d/.test(word) || IS_UNSPACED.test(word)) return []
  const padded = `<${word}>`
  // Marked, so that a piece is never taken for a word.
  return Array.from({ length: Math.max(0, padded.length - 3) }, (_, at) => `#${padded.slice(at, at + 4)}`)
}
