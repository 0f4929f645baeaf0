// Turns a request into weighted terms of the index.
import { GLOSSARY } from './glossary.ts'
import { piecesOf, stem, wordsOf } from './words.ts'

/** Only the start of a longer request is read. */
const MAX_QUERY = 2000
const FILLER_WEIGHT = 0.5
const COMPOUND_WEIGHT = 0.5
const PIECES_WEIGHT = 0.5
const SYNONYM_WEIGHT = 0.3
/** For a word that no tool has, its synonyms and translations are all there is to go on. */
const STAND_IN_WEIGHT = 0.5
const REPEAT_WEIGHT = 0.3
/** A lone Chinese character means less than a pair, which is usually a word. */
const CHARACTER_WEIGHT = 0.4

/** Words of conversation. They are rare in descriptions, which would otherwise make them look telling. */
const FILLERS = new Set(
  `able actually again already always another anything around assist assistance available best better certain come
  every everything few give go good great hello help hey hi interested kindly know let like look lot many maybe more
  most need one other particular possible provide really regarding several something specific still sure take tell
  thank thing think try use various want way well wish wonder yet`
    .split(/\s+/)
    .map(stem),
)

/** A request gives a value where a description names its kind. */
const KINDS: [value: RegExp, kind: string][] = [
  [/\bhttps?:\/\/|\bwww\./i, 'url'],
  [/\w@[\w-]+\.\w/, 'email'],
  [/\w\.(?:txt|md|json|ya?ml|csv|log|pdf|docx?|xlsx?|png|jpe?g|[jt]sx?|py|html|xml|zip)\b/i, 'file'],
]

let related: Map<string, Set<string>> | undefined

/** The terms of the same idea, by English stem or Chinese word. */
function relatedTerms(): Map<string, Set<string>> {
  if (related) return related
  related = new Map()
  for (const line of GLOSSARY.trim().split('\n')) {
    const words = line.split(' ')
    const terms = words.flatMap(wordsOf).flatMap((word) => (word.length > 1 ? stem(word) : []))
    for (const key of words.map(stem)) related.set(key, new Set([...(related.get(key) ?? []), ...terms]))
  }
  return related
}

/** The glossary's Chinese words in a text, taking the longest at each place: 文件夹 is a folder, and no file. */
function glossaryWords(text: string): string[] {
  const found: string[] = []
  for (const [run] of text.matchAll(/\p{sc=Han}+/gu)) {
    for (let at = 0; at < run.length; ) {
      const word = [3, 2, 1].map((size) => run.slice(at, at + size)).find((part) => relatedTerms().has(part))
      if (word) found.push(word)
      at += word?.length ?? 1
    }
  }
  return found
}

/** How much each term counts in a request. `isKnown` says whether any tool has a term. */
export function termsOf(request: string, isKnown: (term: string) => boolean): Map<string, number> {
  const text = request.slice(0, MAX_QUERY)
  const terms = new Map<string, number>()
  const add = (term: string, weight: number): void => {
    const before = terms.get(term) ?? 0
    terms.set(term, Math.max(before, weight) + REPEAT_WEIGHT * Math.min(before, weight))
  }
  const addRelated = (key: string, weight: number): void => {
    const share = isKnown(key.length === 3 && /\p{sc=Han}/u.test(key) ? key.slice(1) : key)
    for (const term of relatedTerms().get(key) ?? []) {
      if (term !== key) add(term, weight * (share ? SYNONYM_WEIGHT : STAND_IN_WEIGHT))
    }
  }
  let previous = ''
  for (const word of wordsOf(text)) {
    const term = stem(word)
    const pieces = piecesOf(word)
    const isCharacter = word.length === 1 && word > '\u0e00'
    const weight = isCharacter ? CHARACTER_WEIGHT : FILLERS.has(term) ? FILLER_WEIGHT : 1
    add(term, weight)
    if (pieces.length > 0) {
      if (previous) add(stem(previous + word), weight * COMPOUND_WEIGHT)
      for (const piece of pieces) add(piece, (weight * PIECES_WEIGHT) / Math.sqrt(pieces.length))
      addRelated(term, weight)
    }
    previous = word
  }
  for (const word of glossaryWords(text)) addRelated(word, 1)
  for (const [value, kind] of KINDS) if (value.test(text)) add(stem(kind), STAND_IN_WEIGHT)
  return terms
}
