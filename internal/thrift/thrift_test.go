package thrift

import (
	"bufio"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

const replyHead = "\x80\x01\x00\x02\x00\x00\x00\x01m\x00\x00\x00\x07\x0c\x00\x00"

// listReply has a list of two strings, a list of one 16-bit integer, and a map from a string to a boolean.
const listReply = replyHead + "\x0f\x00\x01\x0b\x00\x00\x00\x02\x00\x00\x00\x02hi\x00\x00\x00\x00" +
	"\x0f\x00\x02\x06\x00\x00\x00\x01\xff\xfe" + "\x0d\x00\x03\x0b\x02\x00\x00\x00\x01\x00\x00\x00\x01k\x01" + "\x00\x00"

func read(message string) (Struct, error) {
	return ReadReply(bufio.NewReader(strings.NewReader(message)), 7, new([]byte))
}

func randomStruct(random *rand.Rand, depth int) Struct {
	s := Struct{}
	for range random.IntN(5) {
		values := []any{random.IntN(2) == 0, int32(random.Uint32()), int64(random.Uint64()), random.NormFloat64(), strings.Repeat("é", random.IntN(9))}
		if depth > 0 {
			values = append(values, randomStruct(random, depth-1))
		}
		s[int16(random.Uint32())] = values[random.IntN(len(values))]
	}
	return s
}

func TestWhatIsWrittenReadsBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		want := randomStruct(random, 3)
		message, _ := AppendCall(nil, "m", 7, Struct{0: want})
		message[3] = reply
		if got, err := read(string(message)); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	}
}

func TestListsAndMaps(t *testing.T) {
	got, err := read(listReply)
	if err != nil {
		t.Fatal(err)
	}
	texts, numbers := Get[Packed](got, 1), Get[Packed](got, 2)
	if string(texts.Next()) != "hi" || len(texts.Next()) != 0 || texts.Len != 0 || Signed(numbers.Next()) != -2 || Get[map[string]any](got, 3)["k"] != true {
		t.Errorf("got %v", got)
	}
	for length := range len(listReply) {
		if _, err := read(listReply[:length]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("cut at %d: %v", length, err)
		}
	}
}

func TestLimits(t *testing.T) {
	for want, message := range map[string]string{
		"larger than":   replyHead + "\x0f\x00\x01\x0a\x7f\xff\xff\xff",
		"nested":        replyHead + strings.Repeat("\x0c\x00\x01", 100),
		"not in Thrift": "HTTP/1.1 400 Bad Request",
		"another call":  strings.Replace(listReply, "\x07", "\x08", 1),
	} {
		if _, err := read(message); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzReadReply(f *testing.F) {
	f.Add(listReply)
	f.Fuzz(func(t *testing.T, message string) {
		result, _ := read(message)
		for id := range result {
			list := Get[Packed](result, id)
			for list.Len > 0 {
				list.Next()
			}
			if len(list.data) > 0 {
				t.Errorf("%d bytes follow the last element", len(list.data))
			}
		}
	})
}
