package kafka

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/millrace/millrace/flowfile"
)

// A topicShape changes when a topic gains partitions or is made anew.
type topicShape struct {
	id         uuid.UUID
	partitions int32
}

// stored is a group's part of the processor's state:
//
//	GROUP/TOPIC             the id of the topic that the other keys belong to
//	GROUP/TOPIC/partitions  how many partitions are older than the reading, and so subject to Auto Offset Reset
//	GROUP/TOPIC/NUMBER      the next offset
type stored struct {
	flowfile.State
	group string
}

func (s stored) topicKey(topic string) string { return s.group + "/" + topic }
func (s stored) countKey(topic string) string { return s.topicKey(topic) + "/partitions" }

func (s stored) offsetKey(p partition) string {
	return s.topicKey(p.Topic) + "/" + strconv.Itoa(int(p.Number))
}

// follow notes a topic, and forgets the offsets of an earlier one of that name.
func (s stored) follow(topic string, shape topicShape) {
	id, followed := s.Get(s.topicKey(topic))
	if id == shape.id.String() {
		return
	}
	s.Set(s.topicKey(topic), shape.id.String())
	if !followed {
		s.Set(s.countKey(topic), strconv.Itoa(int(shape.partitions)))
		return
	}
	for key := range s.All() {
		if strings.HasPrefix(key, s.topicKey(topic)+"/") {
			s.Delete(key)
		}
	}
}

// cameLater reports that a partition was added, or its topic made anew, after the reading began.
func (s stored) cameLater(p partition) bool {
	text, _ := s.Get(s.countKey(p.Topic))
	count, _ := strconv.Atoi(text)
	return int(p.Number) >= count
}

// offset returns a partition's next offset, or noOffset.
func (s stored) offset(p partition, topicID uuid.UUID) (int64, error) {
	id, _ := s.Get(s.topicKey(p.Topic))
	text, found := s.Get(s.offsetKey(p))
	if !found || id != topicID.String() {
		return noOffset, nil
	}
	offset, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the stored offset of %s: %w", p, err)
	}
	return offset, nil
}

func (s stored) move(to position) { s.Set(s.offsetKey(to.partition), strconv.FormatInt(to.Next, 10)) }
