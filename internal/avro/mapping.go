package avro

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/jsontree"
)

// originalNameKey holds, on a field that had to be renamed, the name to give back when reading.
const originalNameKey = "originalName"

// Mapping is how ExecuteSQL describes a result in Avro.
type Mapping struct {
	// LogicalTypes keeps decimals, dates and times typed; without it they are text.
	LogicalTypes bool
	// DefaultPrecision and DefaultScale apply to a decimal that declares none.
	// A value that they cannot hold is written as text.
	DefaultPrecision, DefaultScale int
	// NormalizeNames spells names with ASCII letters, digits and underscores.
	// Without it, and where that would drop letters or make two names alike, a
	// name that Avro refuses is changed in the file and restored by the reader.
	NormalizeNames bool
}

// SchemaFor describes a query's result as ExecuteSQL does. The schema's Name is the table's.
func SchemaFor(schema *record.Schema, mapping Mapping) (*Schema, error) {
	return record.Derive(schema, mapping, func() (*Schema, error) {
		b := builder{Mapping: mapping, forQuery: true}
		return b.build(schema, cmp.Or(schema.Name, "NiFi_ExecuteSQL_Record"), cmp.Or(schema.Namespace, "any.data"))
	})
}

type schemaOfKey struct{}

// SchemaOf describes records as a record writer does: by the Avro text that
// their schema came from, if any. A field with a name that Avro refuses gets a
// legal one, and its own as an alias.
func SchemaOf(schema *record.Schema) (*Schema, error) {
	return record.Derive(schema, schemaOfKey{}, func() (*Schema, error) {
		if schema.Text != "" {
			return parseFor(schema, schema.Text)
		}
		b := builder{Mapping: Mapping{LogicalTypes: true}}
		return b.build(schema, "nifiRecord", "org.apache.nifi")
	})
}

func parseFor(source *record.Schema, text string) (*Schema, error) {
	compiled, err := Parse(text)
	if err != nil {
		return nil, err
	}
	if len(compiled.Record.Fields) != len(source.Fields) {
		return nil, errors.New("the schema's fields are not those of its Avro text")
	}
	return &Schema{Record: compiled.Record, root: compiled.root, source: source}, nil
}

type builder struct {
	Mapping
	forQuery bool
	// typeNames are the names given to types; open maps the records being described to theirs.
	typeNames map[string]bool
	open      map[*record.Schema]string
}

func (b *builder) build(schema *record.Schema, name, namespace string) (*Schema, error) {
	b.typeNames, b.open = map[string]bool{}, map[*record.Schema]string{}
	tree := b.record(schema, name, namespace, "")
	return parseFor(schema, tree.String())
}

// object makes a JSON object of alternating keys and texts.
func object(pairs ...string) jsontree.Value {
	v := jsontree.NewObject()
	for i := 0; i < len(pairs); i += 2 {
		v.Set(pairs[i], jsontree.NewString(pairs[i+1]))
	}
	return v
}

func stringList(list []string) jsontree.Value {
	items := make([]jsontree.Value, len(list))
	for i, text := range list {
		items[i] = jsontree.NewString(text)
	}
	return jsontree.NewArray(items...)
}

// legalName replaces what Avro for Java refuses in a name by underscores.
func (b *builder) legalName(name string) string {
	legal := strings.Map(func(r rune) rune {
		if (unicode.IsLetter(r) || unicode.IsDigit(r)) && (r <= unicode.MaxASCII || !b.NormalizeNames && r <= 0xFFFF) {
			return r
		}
		return '_'
	}, name)
	if legal == "" {
		return "UNNAMED_FIELD"
	}
	if runes := []rune(legal); unicode.IsDigit(runes[0]) && b.forQuery {
		return "_" + legal
	} else if unicode.IsDigit(runes[0]) {
		return "_" + string(runes[1:])
	}
	return legal
}

// claim returns name, or name with a number if that is taken.
func claim(taken map[string]bool, name string) string {
	free := name
	for n := 2; taken[free]; n++ {
		free = name + "_" + strconv.Itoa(n)
	}
	taken[free] = true
	return free
}

// fieldNames gives each field a distinct legal name. Names that are legal already have first claim.
func (b *builder) fieldNames(fields []record.Field) []string {
	names, taken := make([]string, len(fields)), map[string]bool{}
	for i, f := range fields {
		if b.legalName(f.Name) == f.Name && !taken[f.Name] {
			names[i] = claim(taken, f.Name)
		}
	}
	for i, f := range fields {
		if names[i] == "" {
			names[i] = claim(taken, b.legalName(f.Name))
		}
	}
	return names
}

func (b *builder) record(schema *record.Schema, name, namespace, prefix string) jsontree.Value {
	if known, recursive := b.open[schema]; recursive {
		return jsontree.NewString(known)
	}
	name = claim(b.typeNames, b.legalName(name))
	b.open[schema] = name
	defer delete(b.open, schema)
	v := object("type", "record", "name", name)
	if namespace != "" {
		v.Set("namespace", jsontree.NewString(namespace))
	}
	fields := make([]jsontree.Value, len(schema.Fields))
	for i, name := range b.fieldNames(schema.Fields) {
		fields[i] = b.field(&schema.Fields[i], name, prefix)
	}
	v.Set("fields", jsontree.NewArray(fields...))
	return v
}

func (b *builder) field(f *record.Field, name, prefix string) jsontree.Value {
	v := object("name", name)
	v.Set("type", b.union(f.Type, f.Nullable || b.forQuery, prefix+name))
	if kind := f.Default.Kind(); kind == record.KindString || kind == record.KindLong || kind == record.KindBoolean {
		if literal, err := jsontree.Parse(string(f.Default.AppendJSON(nil))); err == nil && !b.forQuery {
			v.Set("default", *literal)
		}
	}
	aliases := f.Aliases
	if name != f.Name {
		aliases = append([]string{f.Name}, aliases...)
	}
	if len(aliases) > 0 {
		v.Set("aliases", stringList(aliases))
	}
	losesLetters := strings.ContainsFunc(f.Name, func(r rune) bool { return r > unicode.MaxASCII })
	if name != f.Name && (name != b.legalName(f.Name) || b.forQuery && (!b.NormalizeNames || losesLetters)) {
		v.Set(originalNameKey, jsontree.NewString(f.Name))
	}
	return v
}

func (b *builder) union(t record.Type, nullable bool, path string) jsontree.Value {
	var branches []jsontree.Value
	var underlying []string
	options := slices.Clone(t.Options())
	for i := 0; i < len(options); i++ {
		branch := b.single(options[i], path)
		base := cmp.Or(member(&branch, "name"), member(&branch, "type"), branch.Text)
		// A union holds each underlying type once. Text takes what is left without a branch.
		at := slices.Index(underlying, base)
		if at < 0 {
			branches, underlying = append(branches, branch), append(underlying, base)
		} else if base == "string" {
			branches[at] = jsontree.NewString(base)
		}
		if base != "string" && (at >= 0 || options[i].Kind == record.KindDecimal && options[i].Precision == 0) {
			options = append(options, record.KindString.Type())
		}
	}
	if null := jsontree.NewString("null"); nullable && b.forQuery {
		branches = slices.Insert(branches, 0, null)
	} else if nullable {
		branches = append(branches, null)
	}
	if len(branches) == 1 {
		return branches[0]
	}
	return jsontree.NewArray(branches...)
}

func (b *builder) single(t record.Type, path string) jsontree.Value {
	switch t.Kind {
	case record.KindByte, record.KindShort, record.KindInt:
		return jsontree.NewString("int")
	case record.KindBoolean, record.KindLong, record.KindFloat, record.KindDouble, record.KindBytes:
		if t.Kind == record.KindBytes && t.Precision > 0 {
			v := object("type", "bytes")
			v.Set(bitsKey, jsontree.NewInt(int64(t.Precision)))
			return v
		}
		return jsontree.NewString(t.Kind.String())
	case record.KindRecord:
		return b.record(t.Schema, path+"Type", "", path+"_")
	case record.KindArray, record.KindMap:
		v, key := object("type", t.Kind.String()), "items"
		if t.Kind == record.KindMap {
			key = "values"
		}
		v.Set(key, b.union(*t.Element, !t.NoNulls, path))
		return v
	case record.KindEnum:
		if !b.forQuery && !slices.ContainsFunc(t.Symbols, func(s string) bool { return b.legalName(s) != s }) {
			v := object("type", "enum", "name", claim(b.typeNames, path))
			v.Set("symbols", stringList(t.Symbols))
			return v
		}
	case record.KindUUID:
		if !b.forQuery {
			return object("type", "string", "logicalType", "uuid")
		}
	}
	if b.LogicalTypes {
		return b.logical(t)
	}
	return jsontree.NewString("string")
}

func (b *builder) logical(t record.Type) jsontree.Value {
	unit := "micros"
	if t.Scale > 6 {
		unit = "nanos"
	} else if t.Scale > 0 && t.Scale <= 3 {
		unit = "millis"
	}
	switch t.Kind {
	case record.KindDecimal:
		if t.Precision == 0 {
			t.Precision, t.Scale = b.DefaultPrecision, b.DefaultScale
		}
		if t.Precision > 0 && t.Scale >= 0 {
			v := object("type", "bytes", "logicalType", "decimal")
			v.Set("precision", jsontree.NewInt(int64(max(t.Precision, t.Scale))))
			v.Set("scale", jsontree.NewInt(int64(t.Scale)))
			return v
		}
	case record.KindDate:
		return object("type", "int", "logicalType", "date")
	case record.KindTime:
		if base, ok := map[string]string{"millis": "int", "micros": "long"}[unit]; ok {
			return object("type", base, "logicalType", "time-"+unit)
		}
	case record.KindTimestamp:
		return object("type", "long", "logicalType", "timestamp-"+unit)
	case record.KindLocalTimestamp:
		return object("type", "long", "logicalType", "local-timestamp-"+unit)
	}
	return jsontree.NewString("string")
}

// checkNames refuses a schema that other Avro software could not read.
func (s *Schema) checkNames() error {
	_, err := record.Derive(s.Record, checkedKey{}, func() (bool, error) {
		tree, err := jsontree.Parse(s.Record.Text)
		if err != nil {
			return false, err
		}
		return true, checkFieldNames(tree)
	})
	return err
}

type checkedKey struct{}

func checkFieldNames(v *jsontree.Value) error {
	var b builder
	for i := range v.Items {
		item := &v.Items[i]
		if name := member(item, "name"); v.Key == "fields" && b.legalName(name) != name {
			return fmt.Errorf("the schema names a field %q, which Avro does not allow", name)
		}
		if err := checkFieldNames(item); err != nil {
			return err
		}
	}
	return nil
}
