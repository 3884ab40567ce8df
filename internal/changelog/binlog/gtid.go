package binlog

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/flowfile/record"
)

// A gtid names a transaction: by source and sequence in MySQL, by domain, server and sequence in MariaDB.
type gtid struct {
	source         [16]byte
	domain, server uint32
	sequence       uint64
}

type gtidSet interface {
	add(gtid)
	String() string
}

// mariaGTIDs has the last transaction of each domain.
type mariaGTIDs map[uint32]gtid

func parseMariaGTIDs(text string) (mariaGTIDs, error) {
	set := mariaGTIDs{}
	for _, part := range splitGTIDs(text) {
		var id gtid
		if _, err := fmt.Sscanf(part+"\n", "%d-%d-%d\n", &id.domain, &id.server, &id.sequence); err != nil {
			return nil, fmt.Errorf("%q is not a GTID of MariaDB, such as 0-1-42", part)
		}
		set.add(id)
	}
	return set, nil
}

func splitGTIDs(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func (s mariaGTIDs) add(id gtid) { s[id.domain] = id }

func (s mariaGTIDs) String() string {
	var parts []string
	for _, domain := range slices.Sorted(maps.Keys(s)) {
		parts = append(parts, fmt.Sprintf("%d-%d-%d", domain, s[domain].server, s[domain].sequence))
	}
	return strings.Join(parts, ",")
}

// mysqlGTIDs has each source's transactions, as ranges in order that do not touch.
type mysqlGTIDs map[[16]byte][]span

type span struct{ first, last uint64 }

func parseMySQLGTIDs(text string) (mysqlGTIDs, error) {
	set := mysqlGTIDs{}
	for _, part := range splitGTIDs(text) {
		uuid, spans, _ := strings.Cut(part, ":")
		source, ok := record.ParseUUID(uuid)
		for text := range strings.SplitSeq(spans, ":") {
			from, to, _ := strings.Cut(text, "-")
			first, firstErr := strconv.ParseUint(from, 10, 63)
			last, lastErr := strconv.ParseUint(cmp.Or(to, from), 10, 63)
			if !ok || firstErr != nil || lastErr != nil || last < first {
				return nil, fmt.Errorf("%q is not a UUID with ranges such as :1-42; GTIDs with tags are not supported", part)
			}
			set.include(source, span{first, last})
		}
	}
	return set, nil
}

func (s mysqlGTIDs) add(id gtid) { s.include(id.source, span{id.sequence, id.sequence}) }

func (s mysqlGTIDs) include(source [16]byte, added span) {
	spans := append(s[source], added)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	merged := spans[:1]
	for _, next := range spans[1:] {
		if open := &merged[len(merged)-1]; next.first <= open.last+1 {
			open.last = max(open.last, next.last)
		} else {
			merged = append(merged, next)
		}
	}
	s[source] = merged
}

func (s mysqlGTIDs) sources() [][16]byte {
	return slices.SortedFunc(maps.Keys(s), func(a, b [16]byte) int { return bytes.Compare(a[:], b[:]) })
}

func (s mysqlGTIDs) String() string {
	var text []byte
	for _, source := range s.sources() {
		text = record.AppendUUID(append(text, ','), source)
		for _, span := range s[source] {
			if text = strconv.AppendUint(append(text, ':'), span.first, 10); span.last > span.first {
				text = strconv.AppendUint(append(text, '-'), span.last, 10)
			}
		}
	}
	return strings.TrimPrefix(string(text), ",")
}

func (s mysqlGTIDs) packed() []byte {
	little := binary.LittleEndian
	data := little.AppendUint64(nil, uint64(len(s)))
	for _, source := range s.sources() {
		data = little.AppendUint64(append(data, source[:]...), uint64(len(s[source])))
		for _, span := range s[source] {
			data = little.AppendUint64(little.AppendUint64(data, span.first), span.last+1)
		}
	}
	return data
}
