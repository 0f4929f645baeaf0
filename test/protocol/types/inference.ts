// Never run: it passes when it compiles.
import { type } from 'arktype'
import type { Infer, InferInput, JsonObject, Schema, TemplateValues } from 'ferrule/protocol'
import * as v from 'valibot'
import { z } from 'zod'

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false
interface Found<Actual> {
  is<Expected>(...proof: Same<Actual, Expected> extends true ? [] : [actual: Actual]): void
}
declare function output<const S extends Schema>(schema: S): Found<Infer<S>>
declare function input<const S extends Schema>(schema: S): Found<InferInput<S>>
declare function template<T extends string>(text: T): Found<TemplateValues<T>>

// @ts-expect-error: the check itself can fail.
output({ type: 'string' }).is<number>()
// @ts-expect-error: and `any` does not pass for a type.
output(z.any()).is<string>()

output({
  type: 'object',
  properties: {
    city: { type: 'string', description: 'Where' },
    days: { type: 'integer' },
    units: { type: 'string', enum: ['metric', 'imperial'] },
    stops: { type: 'array', items: { type: 'object', properties: { lat: { type: 'number' } }, required: ['lat'] } },
  },
  required: ['city', 'units'],
}).is<{ city: string; units: 'metric' | 'imperial'; days?: number; stops?: { lat: number }[] }>()

output({ type: ['string', 'null'] }).is<string | null>()
output({ anyOf: [{ const: 1 }, { type: 'boolean' }] }).is<1 | boolean>()
output({ type: 'object' }).is<Record<string, unknown>>()
output({ type: 'object', additionalProperties: { type: 'number' } }).is<Record<string, number>>()
output({ type: 'array' }).is<unknown[]>()
output({ type: 'array', prefixItems: [{ type: 'string' }], minItems: 1, items: false }).is<[string]>()
output({ allOf: [{ type: ['string', 'number'] }, { type: 'string' }] }).is<string>()
output({ properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: { type: 'null' } } }).is<{ a?: null }>()
output({} as JsonObject).is<unknown>()

declare function parsed<const S extends Schema>(schema: S): Infer<S>
const tree = parsed({ type: 'object', properties: { n: { type: 'number' }, next: { $ref: '#' } } })
tree.next?.next?.n satisfies number | undefined

const shape = parsed({
  type: 'object',
  oneOf: [
    { properties: { kind: { const: 'circle' }, radius: { type: 'number' } }, required: ['kind', 'radius'] },
    { properties: { kind: { const: 'point' } }, required: ['kind'] },
  ],
})
if (shape.kind === 'circle') shape.radius satisfies number

// A schema in a variable has lost its literals, but keeps its field names.
const widened = { type: 'object', properties: { a: { type: 'string' } }, required: ['a'] }
output(widened).is<{ a?: unknown }>()

const zod = z.object({ days: z.number().default(3) })
output(zod).is<{ days: number }>()
input(zod).is<{ days?: number | undefined }>()
output(v.object({ n: v.pipe(v.string(), v.transform(Number)) })).is<{ n: number }>()
input(v.object({ n: v.pipe(v.string(), v.transform(Number)) })).is<{ n: string }>()
output(type({ city: 'string', 'days?': 'number' })).is<{ city: string; days?: number }>()

template('x://{user}/{+path}').is<{ user: string; path: string }>()
template('x://{id:3}{/parts*}{?q,page}').is<{ id: string; parts?: string[]; q?: string; page?: string }>()
template('' as string).is<Record<string, string | string[]>>()
