package jsonschema

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/internal/jsontree"
)

func faultsOf(t *testing.T, draft Draft, schema, document string) (string, error) {
	t.Helper()
	compiled, err := Compile(schema, draft)
	if err != nil {
		return "", err
	}
	parsed, err := jsontree.Parse(document)
	if err != nil {
		t.Fatal(err)
	}
	faults, err := compiled.Validate(t.Context(), parsed)
	return strings.Join(faults, "; "), err
}

func TestFaultsNameTheirPlace(t *testing.T) {
	for _, c := range []struct {
		draft                  Draft
		schema, document, want string
	}{
		{Draft2020, `{"required":["id"],"properties":{"lines":{"items":{"$ref":"#/$defs/price"}}},"$defs":{"price":{"minimum":0}}}`,
			`{"lines":[1,-1]}`, `$: must have the member "id"; $.lines[1]: must be at least 0`},
		{Draft2020, `{"maximum":9007199254740992}`, `9007199254740993`, `$: must be at most 9007199254740992`},
		{Draft2020, `{"multipleOf":0.01}`, `19.99`, ``},
		{Draft2020, `{"multipleOf":3}`, `1e999999999`, `$: must be a multiple of 3`},
		{Draft2020, `{"uniqueItems":true}`, `[{"a":1,"b":2},{"b":2.0,"a":1}]`, `$: must not hold the same element twice`},
		{Draft2020, `{"unevaluatedProperties":false,"allOf":[{"properties":{"a":true}}]}`, `{"a":1,"b":2}`, `$.b: is not allowed`},
		{Draft2020, `{"items":{"type":"string","nullable":true}}`, `[null,1]`, `$[1]: must be of type string or null`},
		{Draft7, `{"items":{"format":"email"}}`, `["a-@b-c.example","a@-b.example"]`, `$[1]: must have the format email`},
		{Draft2020, `{"additionalProperties":false}`, `{"` + strings.Repeat("k", 500) + `":1}`, "$." + strings.Repeat("k", 100) + ": is not allowed"},
		{Draft2020, `{"format":"date"}`, `"2023-02-29"`, ``},
		{Draft7, `{"format":"date"}`, `"2023-02-29"`, `$: must have the format date`},
		{Draft2020, `{"$schema":"http://json-schema.org/draft-04/schema#","minimum":1,"exclusiveMinimum":true}`, `1`, `$: must be above 1`},
	} {
		if got, err := faultsOf(t, c.draft, c.schema, c.document); got != c.want || err != nil {
			t.Errorf("%s on %s: got %q, %v; want %q", c.schema, c.document, got, err, c.want)
		}
	}
}

func TestBadSchemasAreErrors(t *testing.T) {
	for schema, want := range map[string]string{
		`{"$ref":"#"}`:                          "without end",
		`{"$ref":"#/missing"}`:                  "leads nowhere",
		`{"$ref":"other.json"}`:                 "another document",
		`{"type":"text"}`:                       "not a type",
		`{"required":true}`:                     "must list",
		`{"properties":{"a":"string"}}`:         "not a schema",
		`{"pattern":"("}`:                       "pattern",
		`{"anyOf":[{"$ref":"#"},{"$ref":"#"}]}`: "without end",
	} {
		if _, err := faultsOf(t, Draft2020, schema, `1`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", schema, err, want)
		}
	}
}

func TestRunawaysGiveNoVerdict(t *testing.T) {
	const runaway = `"^(?=a)(a+)+$"`
	text := `"` + strings.Repeat("a", 60) + `!"`
	for _, c := range [][3]string{
		{`{"not":{"pattern":` + runaway + `}}`, text, "backtracked"},
		{`{"patternProperties":{` + runaway + `:false}}`, `{` + text + `:1}`, "backtracked"},
		{`{"anyOf":[{"items":{"$ref":"#"},"minItems":2},{"items":{"$ref":"#"}}]}`, strings.Repeat("[", 80) + strings.Repeat("]", 80), "too long"},
	} {
		t.Run(c[0], func(t *testing.T) {
			t.Parallel()
			if faults, err := faultsOf(t, Draft2020, c[0], c[1]); err == nil || !strings.Contains(err.Error(), c[2]) {
				t.Errorf("got %q, %v", faults, err)
			}
		})
	}
}

func TestLargeDocumentIsNoRunaway(t *testing.T) {
	schema := `{"items":{"allOf":[true` + strings.Repeat(",true", 99) + `]}}`
	if faults, err := faultsOf(t, Draft2020, schema, "[0"+strings.Repeat(",0", spareSteps/90)+"]"); faults != "" || err != nil {
		t.Errorf("got %q, %v", faults, err)
	}
}

func TestMultiplesAgreeWithFractions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		number := fmt.Sprintf("%d.%de%d", random.IntN(200)-100, random.IntN(10)*5, random.IntN(7)-3)
		unit := fmt.Sprintf("%de%d", random.IntN(25)+1, random.IntN(5)-3)
		a, _ := new(big.Rat).SetString(number)
		b, _ := new(big.Rat).SetString(unit)
		if want := a.Quo(a, b).IsInt(); isMultiple(number, unit) != want {
			t.Fatalf("%s by %s: want %v", number, unit, want)
		}
	}
}

// TestSpecificationSuite runs the required cases of json-schema-org/JSON-Schema-Test-Suite, but for those that need another document.
func TestSpecificationSuite(t *testing.T) {
	for draft, name := range []string{"draft4", "draft6", "draft7", "draft2019-09", "draft2020-12"} {
		files, _ := filepath.Glob("../../../shared/json-schema/tests/" + name + "/*.json")
		if len(files) == 0 {
			t.Skip("the suite is not here")
		}
		var ran, refused int
		for _, file := range files {
			text, _ := os.ReadFile(file)
			groups, err := jsontree.Parse(string(text))
			if err != nil {
				t.Fatal(err)
			}
			for _, group := range groups.Items {
				for _, c := range group.Get("tests").Items {
					faults, err := faultsOf(t, Draft(draft), group.Get("schema").String(), c.Get("data").String())
					if errors.Is(err, errors.ErrUnsupported) {
						refused++
					} else if ran++; err != nil || (faults == "") != c.Get("valid").IsTrue() {
						t.Errorf("%s: %s: %s: got %q, %v", file, group.Get("description").Text, c.Get("description").Text, faults, err)
					}
				}
			}
		}
		if t.Logf("%s: %d cases ran, %d were refused", name, ran, refused); refused*8 > ran {
			t.Error("too many were refused")
		}
	}
}

func FuzzValidate(f *testing.F) {
	f.Add(`{"$id":"a","items":[{"$ref":"a#/items/1"},{"type":["integer"],"multipleOf":1.5}],"unevaluatedItems":false}`, `[3,4.5,{}]`, uint8(3))
	f.Add(`{"patternProperties":{"^a":{"format":"time"}},"additionalProperties":{"$dynamicRef":"#x"},"$dynamicAnchor":"x"}`, `{"a":"23:59:60Z","b":{}}`, uint8(2))
	f.Fuzz(func(t *testing.T, schema, document string, draft uint8) {
		compiled, err := Compile(schema, Draft(draft%5))
		parsed, parseErr := jsontree.Parse(document)
		if err != nil || parseErr != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		faults, err := compiled.Validate(ctx, parsed)
		quiet := compiled.evaluation(ctx, parsed)
		if ok := quiet.apply(compiled.root, parsed, nil); err == nil && quiet.err == nil && ok != (len(faults) == 0) {
			t.Errorf("valid is %v, with the faults %q", ok, faults)
		}
	})
}
