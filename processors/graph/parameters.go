package graph

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/neo4j/neo4j-go-driver/v5/neo4j"

	"github.com/millrace/millrace/flowfile/record"
	"github.com/millrace/millrace/internal/recordschema"
)

// offsetZone is the driver's name for the zone of a time that has only an offset.
const offsetZone = "Offset"

// parameter copies a record's value into what the driver sends, exactly or not at all.
func parameter(v record.Value) (value any, err error) {
	switch v.Kind() {
	case record.KindNull:
		return nil, nil
	case record.KindBoolean:
		return v.Boolean(), nil
	case record.KindLong:
		return v.Long(), nil
	case record.KindDouble:
		return v.Double(), nil
	case record.KindFloat: // a float stands for its shortest spelling
		return strconv.ParseFloat(strconv.FormatFloat(v.Double(), 'g', -1, 32), 64)
	case record.KindDecimal:
		if plain, ok := recordschema.Number(v.String()); ok && plain.Kind() != record.KindDecimal {
			return parameter(plain)
		}
		return nil, fmt.Errorf("%s has more digits than Neo4j's numbers keep; read it as text", v.Describe())
	case record.KindBytes:
		return bytes.Clone(v.Bytes()), nil
	case record.KindDate:
		return neo4j.Date(v.Time()), nil
	case record.KindTime:
		return neo4j.LocalTime(v.Time()), nil
	case record.KindLocalTimestamp:
		return neo4j.LocalDateTime(v.Time()), nil
	case record.KindTimestamp:
		return v.Time().In(time.FixedZone(offsetZone, 0)), nil
	case record.KindArray:
		list := make([]any, len(v.Elements()))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = parameter(v.Elements()[i])
		}
		return list, err
	case record.KindMap, record.KindRecord:
		members := map[string]any{}
		for name, member := range v.Members() {
			if member.IsOmitted() {
				continue
			}
			if members[strings.Clone(name)], err = parameter(member); err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
		}
		return members, nil
	}
	if !utf8.ValidString(v.Text()) {
		return nil, fmt.Errorf("%s is not valid UTF-8", v.Describe())
	}
	return strings.Clone(v.Text()), nil
}
