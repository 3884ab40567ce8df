// Package mqtt publishes to and subscribes on MQTT brokers, in versions 3.1, 3.1.1 and 5.
//
// Eclipse Paho encodes the packets. The session is kept here, because Paho's clients can neither tie the second half
// of QoS 2 to a durable cut nor, in version 5, confirm messages that are sent in order without waiting.
package mqtt

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/millrace/millrace/flowfile"
)

// Components returns the family's processors.
func Components() []*flowfile.Component { return []*flowfile.Component{Consume, Publish} }

const (
	qosKey, oldQoSKey = "Quality of Service", "Quality of Service(QoS)"
	demarcatorKey     = "Message Demarcator"
)

func qosProperty(field *byte, key string) *flowfile.Property {
	return flowfile.Choice(field, key,
		flowfile.Opt[byte]("0", 0).Display("0 - At most once"),
		flowfile.Opt[byte]("1", 1).Display("1 - At least once"),
		flowfile.Opt[byte]("2", 2).Display("2 - Exactly once"),
	).Default("0").Required()
}

// checkText refuses what a broker would answer by hanging up.
func checkText(text string) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	switch {
	case len(text) > math.MaxUint16:
		return fmt.Errorf("it is over %d bytes long", math.MaxUint16)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, forbidden):
		return fmt.Errorf("%q has a character that MQTT forbids", text)
	}
	return nil
}

func parseTopic(topic string) (string, error) {
	if strings.ContainsAny(topic, "+#") {
		return "", fmt.Errorf("%q has a wildcard", topic)
	}
	return parseFilter(topic)
}

func parseFilter(filter string) (string, error) {
	if filter == "" {
		return "", errors.New("it is empty")
	}
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return "", fmt.Errorf("in %q, + must be a whole level, and # the whole last one", filter)
		}
	}
	return filter, checkText(filter)
}
