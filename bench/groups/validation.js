// Ajv generates code with `new Function`, which Ferrule rules out, so these compare without a target.
import { each, rate } from '../lib/measure.js'
import { call, expect } from '../lib/requests.js'
import { jsonSchema } from '../servers/work.js'

export const title = 'Validation'

/** Each gives a compiler of schemas to predicates. */
const VALIDATORS = {
  async ferrule() {
    const { compileSchema } = await import('../../dist/protocol/index.js')
    return (schema) => {
      const validate = compileSchema(schema)
      return (value) => validate(value).length === 0
    }
  },
  async Ajv() {
    const { Ajv2020 } = await import('ajv/dist/2020.js')
    const ajv = new Ajv2020({ strict: false, validateSchema: false })
    return (schema) => ajv.compile(schema)
  },
}

const ARGS = call().params.arguments
const TABLE = { type: 'array', items: { $ref: '#/$defs/row' }, $defs: { row: jsonSchema() } }

/** Values come in batches, so that the timer costs nothing, and from JSON, as they do in a server. */
function validating(schema, values, valid) {
  return each(Object.keys(VALIDATORS), async (name) => {
    const isValid = (await VALIDATORS[name]())(schema)
    const batch = JSON.parse(JSON.stringify(values))
    const sample = rate(() => {
      for (const value of batch) expect(isValid(value) === valid, value)
    })
    return async (ms) => batch.length * (await sample(ms))
  })
}

export const measures = [
  { id: 'validation/small', title: 'Four fields', contenders: validating(jsonSchema(), Array(1000).fill(ARGS), true) },
  {
    id: 'validation/invalid',
    title: 'Four fields, one of them wrong',
    contenders: validating(jsonSchema(), Array(1000).fill({ ...ARGS, count: -1 }), false),
  },
  { id: 'validation/large', title: '10,000 rows', contenders: validating(TABLE, [Array(10_000).fill(ARGS)], true) },
  {
    id: 'validation/compile',
    title: 'Compile a schema and use it once',
    unit: 'schemas/s',
    contenders: each(Object.keys(VALIDATORS), async (name) => {
      const compile = await VALIDATORS[name]()
      return rate(() => expect(compile(jsonSchema())(ARGS), ARGS))
    }),
  },
].map((measure) => ({ unit: 'values/s', isolate: true, ...measure }))
