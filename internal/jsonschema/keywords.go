package jsonschema

import (
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/jsontree"
)

const anyKind = ^jsontree.Kind(0)

// A keyword is one member of a schema, being compiled.
type keyword struct {
	*compiler
	*value
	home   *resource
	schema *value
}

func assert(kind jsontree.Kind, reason string, test func(v *value) bool) check {
	return func(e *evaluation, v *value, _ []bool) bool {
		return kind != anyKind && v.Kind != kind || test(v) || e.fault(reason)
	}
}

// known reports whether the draft has a keyword. Any other is a comment.
func (k keyword) known(name string) bool {
	switch name {
	case "const", "contains", "propertyNames":
		return k.draft >= Draft6
	case "if":
		return k.draft >= Draft7
	case "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties", "minContains", "maxContains":
		return k.draft >= Draft2019
	case "$recursiveRef":
		return k.draft == Draft2019
	case "$dynamicRef", "prefixItems":
		return k.draft == Draft2020
	case "additionalItems":
		return k.draft < Draft2020
	case "format":
		return k.draft < Draft2019
	}
	return true
}

// sibling returns another keyword of the same schema, whose value is nil if it is not there.
func (k keyword) sibling(name string) keyword {
	if k.value = k.schema.Get(name); !k.known(name) {
		k.value = nil
	}
	return k
}

func (k keyword) is(kind jsontree.Kind) bool {
	if k.Kind != kind {
		k.failf("%s must be of type %s, and is %.40s", k.Key, typeName(kind), k.String())
	}
	return k.Kind == kind
}

func (k keyword) child() *node {
	if k.value == nil {
		return nil
	}
	return k.node(k.value, k.home)
}

func (k keyword) children(kind jsontree.Kind) (nodes []*node) {
	if k.is(kind) {
		for i := range k.Items {
			nodes = append(nodes, k.node(&k.Items[i], k.home))
		}
	}
	return nodes
}

func (k keyword) count(fallback int) int {
	if k.value == nil || !k.is(jsontree.Number) {
		return fallback
	}
	count, _ := strconv.ParseFloat(k.Text, 64)
	if count < 0 || !isMultiple(k.Text, "1") {
		k.failf("%s must be a whole number that is not negative", k.Key)
	}
	return int(min(count, 1<<31-1))
}

func (k keyword) regexp(pattern string) *javaregex.Regexp {
	// Java has only the short names of the categories that ECMAScript also spells out.
	shorten := strings.NewReplacer("{Letter}", "{L}", "{Uppercase_Letter}", "{Lu}", "{Lowercase_Letter}", "{Ll}", "{Number}", "{N}", "{Mark}", "{M}")
	compiled, err := javaregex.Compile(shorten.Replace(pattern), 0)
	if err != nil {
		k.failf("%s: %w", k.Key, err)
	}
	return compiled
}

func (k keyword) check() check {
	if !k.known(k.Key) {
		return nil
	}
	switch k.Key {
	case "$ref", "$dynamicRef", "$recursiveRef":
		return k.reference()
	case "allOf", "anyOf", "oneOf":
		return k.combination()
	case "not":
		forbidden := k.child()
		return func(e *evaluation, v *value, _ []bool) bool {
			return !e.try(forbidden, v, nil) || e.fault("must not match the schema under not")
		}
	case "if":
		return k.condition()
	case "properties", "patternProperties", "additionalProperties", "unevaluatedProperties":
		return k.forEach(jsontree.Object, k.memberSchemas())
	case "items", "prefixItems", "additionalItems", "unevaluatedItems":
		return k.forEach(jsontree.Array, k.elementSchemas())
	case "propertyNames":
		return k.propertyNames()
	case "contains":
		return k.contains()
	case "required":
		return k.required(k.value, "")
	case "dependencies", "dependentRequired", "dependentSchemas":
		return k.dependencies()
	}
	return k.assertion()
}

func (k keyword) assertion() check {
	switch k.Key {
	case "type":
		return k.types()
	case "const":
		return assert(anyKind, fmt.Sprintf("must be %.200s", k.String()), func(v *value) bool { return jsontree.Equal(v, k.value) })
	case "enum":
		k.is(jsontree.Array)
		return assert(anyKind, fmt.Sprintf("must be one of %.200s", k.String()), func(v *value) bool {
			for i := range k.Items {
				if jsontree.Equal(v, &k.Items[i]) {
					return true
				}
			}
			return false
		})
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		return k.bound()
	case "multipleOf":
		if k.is(jsontree.Number) && jsontree.CompareNumbers(k.Text, "0") <= 0 {
			k.failf("multipleOf must be above 0")
		}
		return assert(jsontree.Number, "must be a multiple of "+k.Text, func(v *value) bool { return isMultiple(v.Text, k.Text) })
	case "minLength", "maxLength":
		return k.size(jsontree.String, "characters")
	case "minItems", "maxItems":
		return k.size(jsontree.Array, "elements")
	case "minProperties", "maxProperties":
		return k.size(jsontree.Object, "members")
	case "pattern":
		k.is(jsontree.String)
		pattern, reason := k.regexp(k.Text), "must match "+k.Text
		return func(e *evaluation, v *value, _ []bool) bool {
			return v.Kind != jsontree.String || e.finds(pattern, v.Text) || e.fault(reason)
		}
	case "format":
		return k.format()
	case "uniqueItems":
		if k.is(jsontree.Bool) && k.IsTrue() {
			return assert(jsontree.Array, "must not hold the same element twice", distinct)
		}
	}
	return nil
}

func (k keyword) reference() check {
	if !k.is(jsontree.String) {
		return nil
	}
	target, anchor := k.resolve(k.home, k.Text)
	dynamic := k.Key != "$ref" && target != nil && target.resource.dynamic[anchor] == target
	return func(e *evaluation, v *value, seen []bool) bool {
		for i := 0; dynamic && i < len(e.scope); i++ {
			if outermost := e.scope[i].dynamic[anchor]; outermost != nil {
				return e.apply(outermost, v, seen)
			}
		}
		return e.apply(target, v, seen)
	}
}

func (k keyword) combination() check {
	options := k.children(jsontree.Array)
	if k.Key == "allOf" {
		return func(e *evaluation, v *value, seen []bool) bool {
			return e.all(len(options), func(i int) bool { return e.apply(options[i], v, seen) })
		}
	}
	exactlyOne := k.Key == "oneOf"
	return func(e *evaluation, v *value, seen []bool) bool {
		matched := 0
		for _, option := range options {
			if e.try(option, v, seen) {
				if matched++; !exactlyOne && len(seen) == 0 {
					break
				}
			}
		}
		if matched == 0 {
			return e.fault("must match one of the schemas under " + k.Key)
		}
		return matched == 1 || !exactlyOne || e.fault("must match only one of the schemas under oneOf")
	}
}

func (k keyword) condition() check {
	test, then, otherwise := k.child(), k.sibling("then").child(), k.sibling("else").child()
	return func(e *evaluation, v *value, seen []bool) bool {
		branch := otherwise
		if e.try(test, v, seen) {
			branch = then
		}
		return branch == nil || e.apply(branch, v, seen)
	}
}

// A picker gives the schemas for one member or element.
type picker func(e *evaluation, container *value, at int, seen []bool) []*node

func (keyword) forEach(kind jsontree.Kind, pick picker) check {
	if pick == nil {
		return nil
	}
	return func(e *evaluation, v *value, seen []bool) bool {
		return v.Kind != kind || e.all(len(v.Items), func(at int) bool {
			schemas := pick(e, v, at, seen)
			return e.all(len(schemas), func(i int) bool { return e.descend(schemas[i], v, at, seen) })
		})
	}
}

func (k keyword) where(applies func(e *evaluation, container *value, at int, seen []bool) bool) picker {
	schemas := []*node{k.child()}
	return func(e *evaluation, container *value, at int, seen []bool) []*node {
		if applies(e, container, at, seen) {
			return schemas
		}
		return nil
	}
}

func unseen(_ *evaluation, _ *value, at int, seen []bool) bool { return !seen[at] }

func (k keyword) memberSchemas() picker {
	switch {
	case k.value == nil:
		return func(*evaluation, *value, int, []bool) []*node { return nil }
	case k.Key == "properties":
		named := map[string][]*node{}
		for i, schema := range k.children(jsontree.Object) {
			named[k.Items[i].Key] = []*node{schema}
		}
		return func(_ *evaluation, v *value, at int, _ []bool) []*node { return named[v.Items[at].Key] }
	case k.Key == "patternProperties":
		schemas := k.children(jsontree.Object)
		patterns := make([]*javaregex.Regexp, len(schemas))
		for i := range patterns {
			patterns[i] = k.regexp(k.Items[i].Key)
		}
		return func(e *evaluation, v *value, at int, _ []bool) (picked []*node) {
			for i, pattern := range patterns {
				if e.finds(pattern, v.Items[at].Key) {
					picked = append(picked, schemas[i])
				}
			}
			return picked
		}
	case k.Key == "additionalProperties":
		named, matched := k.sibling("properties").memberSchemas(), k.sibling("patternProperties").memberSchemas()
		return k.where(func(e *evaluation, v *value, at int, _ []bool) bool {
			return named(e, v, at, nil) == nil && matched(e, v, at, nil) == nil
		})
	}
	return k.where(unseen)
}

func (k keyword) elementSchemas() picker {
	if k.Key == "unevaluatedItems" {
		return k.where(unseen)
	} else if k.Key == "prefixItems" || k.Key == "items" && k.Kind == jsontree.Array && k.draft < Draft2020 {
		schemas := k.children(jsontree.Array)
		return func(_ *evaluation, _ *value, at int, _ []bool) []*node {
			return schemas[min(at, len(schemas)):min(at+1, len(schemas))]
		}
	}
	prefix, first := k.sibling("prefixItems"), 0
	if k.Key == "additionalItems" {
		if prefix = k.sibling("items"); prefix.value == nil || prefix.Kind != jsontree.Array {
			return nil
		}
	}
	if prefix.value != nil {
		first = len(prefix.Items)
	}
	return k.where(func(_ *evaluation, _ *value, at int, _ []bool) bool { return at >= first })
}

func (k keyword) propertyNames() check {
	schema := k.child()
	return func(e *evaluation, v *value, _ []bool) bool {
		return v.Kind != jsontree.Object || e.all(len(v.Items), func(at int) bool {
			name := jsontree.NewString(v.Items[at].Key)
			return e.try(schema, &name, nil) || e.fault(fmt.Sprintf("must not have a member named %.100q", name.Text))
		})
	}
}

func (k keyword) contains() check {
	schema, least, most := k.child(), k.sibling("minContains").count(1), k.sibling("maxContains").count(-1)
	return func(e *evaluation, v *value, seen []bool) bool {
		if v.Kind != jsontree.Array {
			return true
		}
		found := 0
		for at := range v.Items {
			if e.try(schema, &v.Items[at], nil) {
				if found++; seen != nil && k.draft == Draft2020 {
					seen[at] = true
				}
			}
		}
		if most >= 0 && found > most {
			return e.fault(fmt.Sprintf("must have at most %d elements that match contains", most))
		}
		return found >= least || e.fault(fmt.Sprintf("must have at least %d elements that match contains", least))
	}
}

func (k keyword) required(names *value, why string) check {
	if names.Kind != jsontree.Array || slices.ContainsFunc(names.Items, func(name value) bool { return name.Kind != jsontree.String }) {
		k.failf("%s must list the names of members", k.Key)
	}
	return func(e *evaluation, v *value, _ []bool) bool {
		return v.Kind != jsontree.Object || e.all(len(names.Items), func(i int) bool {
			name := names.Items[i].Text
			return v.Get(name) != nil || e.fault("must have the member "+strconv.Quote(name)+why)
		})
	}
}

func (k keyword) dependencies() check {
	k.is(jsontree.Object)
	checks := make([]check, len(k.Items))
	for i := range k.Items {
		if needs := &k.Items[i]; needs.Kind == jsontree.Array {
			checks[i] = k.required(needs, ", since it has "+strconv.Quote(needs.Key))
		} else {
			schema := k.node(needs, k.home)
			checks[i] = func(e *evaluation, v *value, seen []bool) bool { return e.apply(schema, v, seen) }
		}
	}
	return func(e *evaluation, v *value, seen []bool) bool {
		return e.all(len(checks), func(i int) bool { return member(v, k.Items[i].Key) == nil || checks[i](e, v, seen) })
	}
}

func typeName(kind jsontree.Kind) string {
	return [...]string{
		jsontree.Null: "null", jsontree.Bool: "boolean", jsontree.Number: "number",
		jsontree.String: "string", jsontree.Array: "array", jsontree.Object: "object",
	}[kind]
}

func (k keyword) types() check {
	names := []string{k.Text}
	if k.Kind == jsontree.Array {
		names = nil
		for _, name := range k.Items {
			names = append(names, name.Text)
		}
	}
	for _, name := range names {
		if !slices.Contains([]string{"null", "boolean", "number", "integer", "string", "array", "object"}, name) {
			k.failf("%q is not a type", name)
		}
	}
	if nullable := k.schema.Get("nullable"); nullable != nil && nullable.IsTrue() { // OpenAPI's keyword, which NiFi heeds.
		names = append(names, "null")
	}
	integers := slices.Contains(names, "integer")
	return assert(anyKind, "must be of type "+strings.Join(names, " or "), func(v *value) bool {
		return slices.Contains(names, typeName(v.Kind)) ||
			integers && v.Kind == jsontree.Number && (v.IsInteger() || k.draft > Draft4 && isMultiple(v.Text, "1"))
	})
}

func (k keyword) bound() check {
	exclusive := strings.HasPrefix(k.Key, "exclusive")
	if k.draft == Draft4 {
		if exclusive {
			k.is(jsontree.Bool)
			return nil
		}
		flag := k.sibling("exclusiveM" + k.Key[1:])
		exclusive = flag.value != nil && flag.IsTrue()
	}
	k.is(jsontree.Number)
	side, inclusiveWords, exclusiveWords := 1, "at least ", "above "
	if strings.HasSuffix(k.Key, "aximum") {
		side, inclusiveWords, exclusiveWords = -1, "at most ", "below "
	}
	if exclusive {
		return assert(jsontree.Number, "must be "+exclusiveWords+k.Text, func(v *value) bool { return jsontree.CompareNumbers(v.Text, k.Text)*side > 0 })
	}
	return assert(jsontree.Number, "must be "+inclusiveWords+k.Text, func(v *value) bool { return jsontree.CompareNumbers(v.Text, k.Text)*side >= 0 })
}

func (k keyword) size(kind jsontree.Kind, unit string) check {
	limit, size := k.count(0), func(v *value) int { return len(v.Items) + utf8.RuneCountInString(v.Text) }
	if strings.HasPrefix(k.Key, "min") {
		return assert(kind, fmt.Sprintf("must have at least %d %s", limit, unit), func(v *value) bool { return size(v) >= limit })
	}
	return assert(kind, fmt.Sprintf("must have at most %d %s", limit, unit), func(v *value) bool { return size(v) <= limit })
}

// scientific gives a number's size as digits, with no zero at either end, times a power of ten.
func scientific(number string) (digits string, exponent int64) {
	if at := strings.IndexAny(number, "eE"); at >= 0 {
		exponent, _ = strconv.ParseInt(number[at+1:], 10, 48) // One out of range becomes the nearest in range.
		number = number[:at]
	}
	whole, fraction, _ := strings.Cut(number, ".")
	all := whole + fraction
	digits = strings.TrimRight(all, "0")
	return strings.TrimLeft(digits, "-0"), exponent - int64(len(fraction)) + int64(len(all)-len(digits))
}

// isMultiple works in remainders, so that neither a huge exponent nor a long number costs much.
func isMultiple(number, unit string) bool {
	digits, exponent := scientific(number)
	unitDigits, unitExponent := scientific(unit)
	if digits == "" || exponent < unitExponent || unitDigits == "1" {
		return digits == "" || exponent >= unitExponent
	}
	divisor, _ := new(big.Int).SetString(unitDigits, 10)
	ten, remainder := big.NewInt(10), new(big.Int)
	for _, digit := range digits {
		remainder.Mul(remainder, ten).Add(remainder, big.NewInt(int64(digit-'0'))).Mod(remainder, divisor)
	}
	remainder.Mul(remainder, new(big.Int).Exp(ten, big.NewInt(exponent-unitExponent), divisor))
	return remainder.Mod(remainder, divisor).Sign() == 0
}

func distinct(array *value) bool {
	seen := make(map[string]bool, len(array.Items))
	for i := range array.Items {
		if seen[string(appendCanonical(nil, &array.Items[i]))] = true; len(seen) <= i {
			return false
		}
	}
	return true
}

// appendCanonical spells equal values alike.
func appendCanonical(dst []byte, v *value) []byte {
	switch v.Kind {
	case jsontree.Number:
		if digits, exponent := scientific(v.Text); digits != "" {
			return fmt.Append(dst, v.Text[0] == '-', digits, "e", exponent)
		}
		return append(dst, '0')
	case jsontree.Array, jsontree.Object:
		items := v.Items
		if v.Kind == jsontree.Object {
			items = slices.SortedFunc(slices.Values(items), func(a, b value) int { return strings.Compare(a.Key, b.Key) })
		}
		dst = append(append(dst, typeName(v.Kind)...), '(')
		for i := range items {
			if v.Kind == jsontree.Object {
				dst = strconv.AppendQuote(dst, items[i].Key)
			}
			dst = append(appendCanonical(dst, &items[i]), ',')
		}
		return append(dst, ')')
	}
	return v.Append(dst)
}
