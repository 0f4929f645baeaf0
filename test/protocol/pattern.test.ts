import assert from 'node:assert/strict'
import { test } from 'node:test'
import { compileSchema, formatIssues } from 'ferrule/protocol'
import { random } from '../support/random.ts'

const explain = (pattern, text) => formatIssues(compileSchema({ pattern })(text))

test('a pattern that backtracks catastrophically still gets the right verdict', () => {
  const many = 'a'.repeat(50_000)
  for (const pattern of [
    '^(a+)+$',
    '^(a|a)*$',
    '^(\\w+\\s?)*$',
    '^a*a*a*a*a*$',
    '^(?=(a*)*$)',
    '(?<=^(a+)+)$',
    'a+$',
  ]) {
    assert.equal(explain(pattern, many), '', pattern)
    assert.match(explain(pattern, `${many}!`), /must match the pattern/, pattern)
  }
  const names = compileSchema({ patternProperties: { '^(a+)+$': false } })
  assert.deepEqual(names({ [`${many}!`]: 1 }), [])
})

test('a backreference works, and is refused where it could take too long', () => {
  assert.equal(explain('^([\'"]).*\\1$', '"quoted"'), '')
  assert.match(explain('^([\'"]).*\\1$', '"quoted\''), /must match/)
  assert.match(explain('^(a*)*\\1$', `${'a'.repeat(60)}!`), /too much work/)
  assert.match(explain('^(((a?){999}){999}){999}$', `${'a'.repeat(60)}!`), /too much work/)
})

test('everyday patterns take long texts', () => {
  const base64 = '^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$'
  assert.equal(explain(base64, Buffer.alloc(3_000_001).toString('base64')), '')
  assert.equal(explain('^[a-z]+(-[a-z]+)*$', `${'word-'.repeat(200_000)}end`), '')
})

test('patterns are Unicode-aware, and those that Unicode mode refuses still work', () => {
  assert.equal(explain('^\\p{L}.$', 'é🙂'), '')
  assert.equal(explain('^[\\w-.]+\\_$', 'a-b._'), '')
})

test('property: the verdict is that of the engine', () => {
  const dice = random(3)
  const atoms = ['a', 'b', '.', '[ab]', '[^a]', '[\\]|(]', '\\w', '\\s', '🙂', '\\x61', '\\.', '\\u0062', '[^]']
  const modes = [
    { flags: 'u', atoms: [...atoms, '\\p{L}', '\\u{1F642}', '\\ud83d\\ude42'], mark: '' },
    { flags: '', atoms: [...atoms, '{', '\\p', ']'], mark: '\\_' },
  ]
  let matches = 0
  for (let round = 0; round < 4000; round++) {
    const mode = dice.pick(modes)
    const term = (depth) => {
      const kind = dice.int(depth > 0 ? 8 : 5)
      if (kind === 0) return dice.pick(['^', '$', '\\b'])
      if (kind === 5) return `${dice.pick(['(?=', '(?!', '(?<=', '(?<!'])}${choice(depth - 1)})`
      const body = kind < 5 ? dice.pick(mode.atoms) : `${dice.pick(['(', '(?:'])}${choice(depth - 1)})`
      return body + dice.pick(['', '', '', '*', '+', '?', '*?', '{2}', '{0,2}', '{1,}'])
    }
    const sequence = (depth) => Array.from({ length: 1 + dice.int(3) }, () => term(depth)).join('')
    const choice = (depth) => (dice.int(3) === 0 ? `${sequence(depth)}|${sequence(depth)}` : sequence(depth))
    // The last option never matches, but its worst case sends every text to the automaton.
    const pattern = `${choice(2)}|(?:z+){30}${mode.mark}`
    const validate = compileSchema({ pattern })
    const regex = new RegExp(pattern, `y${mode.flags}`)
    for (let attempt = 0; attempt < 6; attempt++) {
      const text = dice.text(['a', 'a', 'b', ' ', '.', '🙂', '\n', '{'], 6)
      // V8 also tries a match from the middle of a surrogate pair, which the standard does not.
      const starts = mode.flags ? [...text] : text.split('')
      const expected = [...starts, ''].some((_, index) => {
        regex.lastIndex = starts.slice(0, index).join('').length
        return regex.test(text)
      })
      assert.equal(validate(text).length === 0, expected, `/${pattern}/ on ${JSON.stringify(text)}`)
      matches += Number(expected)
    }
  }
  assert.ok(matches > 4000 && matches < 20_000, `${matches} matches`)
})
