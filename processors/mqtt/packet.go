package mqtt

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"
	v3 "github.com/eclipse/paho.mqtt.golang/packets"
)

// largestPacket is the protocol's own limit.
const largestPacket = 1<<28 - 1

var errVersion = errors.New("the broker does not speak this version of MQTT")

// packet is what matters of a packet of any version.
type packet struct {
	kind                byte
	id                  uint16
	topic               string
	payload             []byte
	qos                 byte // of a message, or granted to a subscription
	duplicate, retained bool
	// inSession says that it came in a session that outlives the connection.
	inSession bool
	// refusal is why the broker turned something down, or hung up.
	refusal error
	terms   *terms
}

// terms are what a broker says on accepting a connection.
type terms struct {
	resumed        bool
	window         int // 0 where the version cannot say
	keepAlive      time.Duration
	largest        int
	highestQoS     byte
	refusesRetains bool
}

func defaultTerms(resumed bool) *terms {
	return &terms{resumed: resumed, largest: largestPacket, highestQoS: 2}
}

// A codec is one version's encoding of the packets in which versions differ.
type codec interface {
	connect(w io.Writer, hello greeting) error
	subscribe(w io.Writer, filter string, qos byte) error
	unsubscribe(w io.Writer, filter string) error
	publish(w io.Writer, p packet) error
	read(r io.Reader) (packet, error)
}

// writeReply writes a step of QoS 1 or 2.
func writeReply(w io.Writer, kind byte, id uint16) error {
	first := kind << 4
	if kind == v5.PUBREL {
		first |= 2
	}
	_, err := w.Write([]byte{first, 2, byte(id >> 8), byte(id)})
	return err
}

// writeBare writes a packet that has no content.
func writeBare(w io.Writer, kind byte) error {
	_, err := w.Write([]byte{kind << 4, 0})
	return err
}

type codec3 struct{}

func (codec3) connect(w io.Writer, hello greeting) error {
	name := "MQTT"
	if hello.level == version31 {
		name = "MQIsdp"
	}
	return (&v3.ConnectPacket{
		FixedHeader: v3.FixedHeader{MessageType: v3.Connect}, ProtocolName: name, ProtocolVersion: hello.level,
		ClientIdentifier: hello.id, CleanSession: hello.clean, Keepalive: uint16(hello.keepAlive),
		UsernameFlag: hello.username != "", Username: hello.username, PasswordFlag: hello.password != "", Password: []byte(hello.password),
		WillFlag: hello.will.payload != nil, WillTopic: hello.will.topic, WillMessage: hello.will.payload, WillQos: hello.will.qos, WillRetain: hello.will.retained,
	}).Write(w)
}

func (codec3) subscribe(w io.Writer, filter string, qos byte) error {
	return (&v3.SubscribePacket{FixedHeader: v3.FixedHeader{MessageType: v3.Subscribe, Qos: 1}, MessageID: 1, Topics: []string{filter}, Qoss: []byte{qos}}).Write(w)
}

func (codec3) unsubscribe(w io.Writer, filter string) error {
	return (&v3.UnsubscribePacket{FixedHeader: v3.FixedHeader{MessageType: v3.Unsubscribe, Qos: 1}, MessageID: 2, Topics: []string{filter}}).Write(w)
}

func (codec3) publish(w io.Writer, p packet) error {
	header := v3.FixedHeader{MessageType: v3.Publish, Qos: p.qos, Retain: p.retained}
	return (&v3.PublishPacket{FixedHeader: header, TopicName: p.topic, MessageID: p.id, Payload: p.payload}).Write(w)
}

func (codec3) read(r io.Reader) (packet, error) {
	content, err := v3.ReadPacket(r)
	if err != nil {
		return packet{}, err
	}
	switch c := content.(type) {
	case *v3.ConnackPacket:
		p := packet{kind: v5.CONNACK, terms: defaultTerms(c.SessionPresent)}
		if c.ReturnCode == v3.ErrRefusedBadProtocolVersion {
			p.refusal = errVersion
		} else if c.ReturnCode != v3.Accepted {
			p.refusal = fmt.Errorf("%s (code %d)", v3.ConnackReturnCodes[c.ReturnCode], c.ReturnCode)
		}
		return p, nil
	case *v3.PublishPacket:
		return packet{kind: v5.PUBLISH, id: c.MessageID, topic: c.TopicName, payload: c.Payload, qos: c.Qos, duplicate: c.Dup, retained: c.Retain}, nil
	case *v3.SubackPacket:
		return granted(c.ReturnCodes, nil), nil
	case *v3.UnsubackPacket:
		return packet{kind: v5.UNSUBACK}, nil
	case *v3.PubackPacket:
		return packet{kind: v5.PUBACK, id: c.MessageID}, nil
	case *v3.PubrecPacket:
		return packet{kind: v5.PUBREC, id: c.MessageID}, nil
	case *v3.PubrelPacket:
		return packet{kind: v5.PUBREL, id: c.MessageID}, nil
	case *v3.PubcompPacket:
		return packet{kind: v5.PUBCOMP, id: c.MessageID}, nil
	case *v3.PingrespPacket:
		return packet{kind: v5.PINGRESP}, nil
	}
	return packet{}, fmt.Errorf("the broker sent an unexpected %T", content)
}

func granted(codes []byte, properties *v5.Properties) packet {
	if len(codes) != 1 {
		return packet{kind: v5.SUBACK, refusal: fmt.Errorf("%d answers to one request", len(codes))}
	}
	return packet{kind: v5.SUBACK, qos: codes[0], refusal: refusal(codes[0], properties)}
}

type codec5 struct{}

func (codec5) connect(w io.Writer, hello greeting) error {
	properties := &v5.Properties{ReceiveMaximum: &hello.window}
	if !hello.clean {
		properties.SessionExpiryInterval = new(uint32(min(hello.expiry/time.Second, math.MaxUint32)))
	}
	_, err := (&v5.Connect{
		ProtocolName: "MQTT", ProtocolVersion: version5, Properties: properties, WillProperties: &v5.Properties{},
		ClientID: hello.id, CleanStart: hello.clean, KeepAlive: uint16(hello.keepAlive),
		UsernameFlag: hello.username != "", Username: hello.username, PasswordFlag: hello.password != "", Password: []byte(hello.password),
		WillFlag: hello.will.payload != nil, WillTopic: hello.will.topic, WillMessage: hello.will.payload, WillQOS: hello.will.qos, WillRetain: hello.will.retained,
	}).WriteTo(w)
	return err
}

func (codec5) subscribe(w io.Writer, filter string, qos byte) error {
	const retainedIfNew = 1 // so that a resumed session does not get the retained messages again
	options := v5.SubOptions{Topic: filter, QoS: qos, RetainHandling: retainedIfNew}
	_, err := (&v5.Subscribe{PacketID: 1, Properties: &v5.Properties{}, Subscriptions: []v5.SubOptions{options}}).WriteTo(w)
	return err
}

func (codec5) unsubscribe(w io.Writer, filter string) error {
	_, err := (&v5.Unsubscribe{PacketID: 2, Properties: &v5.Properties{}, Topics: []string{filter}}).WriteTo(w)
	return err
}

func (codec5) publish(w io.Writer, p packet) error {
	_, err := (&v5.Publish{PacketID: p.id, Topic: p.topic, Payload: p.payload, QoS: p.qos, Retain: p.retained}).WriteTo(w)
	return err
}

func (codec5) read(r io.Reader) (packet, error) {
	control, err := v5.ReadPacket(r)
	if err != nil {
		return packet{}, err
	}
	p := packet{kind: control.Type, id: control.PacketID()}
	switch c := control.Content.(type) {
	case *v5.Connack:
		p.terms, p.refusal = termsOf(c), refusal(c.ReasonCode, c.Properties)
	case *v5.Publish:
		p.topic, p.payload, p.qos, p.duplicate, p.retained = c.Topic, c.Payload, c.QoS, c.Duplicate, c.Retain
	case *v5.Suback:
		p = granted(c.Reasons, c.Properties)
	case *v5.Puback:
		p.refusal = refusal(c.ReasonCode, c.Properties)
	case *v5.Pubrec:
		p.refusal = refusal(c.ReasonCode, c.Properties)
	case *v5.Disconnect:
		return p, errors.Join(errors.New("the broker hung up"), refusal(c.ReasonCode, c.Properties))
	}
	return p, nil
}

func termsOf(c *v5.Connack) *terms {
	t, said := defaultTerms(c.SessionPresent), c.Properties
	if t.window = math.MaxUint16; said.ReceiveMaximum != nil {
		t.window = int(*said.ReceiveMaximum)
	}
	if said.ServerKeepAlive != nil {
		t.keepAlive = time.Duration(*said.ServerKeepAlive) * time.Second
	}
	if said.MaximumPacketSize != nil {
		t.largest = int(min(*said.MaximumPacketSize, largestPacket))
	}
	if said.MaximumQOS != nil {
		t.highestQoS = *said.MaximumQOS
	}
	t.refusesRetains = said.RetainAvailable != nil && *said.RetainAvailable == 0
	return t
}

// refusal names a reason code, which means the same in every packet.
func refusal(code byte, properties *v5.Properties) error {
	const firstFailure = 0x80
	if code < firstFailure {
		return nil
	}
	reason := (&v5.Connack{ReasonCode: code}).Reason()
	if reason == "" {
		reason = (&v5.Disconnect{ReasonCode: code}).Reason()
	}
	if reason, _, _ = strings.Cut(reason, " - "); properties != nil && properties.ReasonString != "" {
		reason += ": " + properties.ReasonString
	}
	return fmt.Errorf("%s (code %d)", reason, code)
}
