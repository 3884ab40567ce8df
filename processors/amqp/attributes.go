package amqp

import (
	"fmt"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/millrace/millrace/flowfile"
)

const (
	headersAttribute    = "amqp$headers"
	modeAttribute       = "amqp$deliveryMode"
	priorityAttribute   = "amqp$priority"
	timestampAttribute  = "amqp$timestamp"
	expirationAttribute = "amqp$expiration"
)

// textProperties pairs the properties of a message that are text with their attributes.
func textProperties(m *amqp.Publishing) [9]flowfile.Named[*string] {
	return [...]flowfile.Named[*string]{
		{Name: "amqp$appId", Value: &m.AppId}, {Name: "amqp$contentEncoding", Value: &m.ContentEncoding}, {Name: "amqp$contentType", Value: &m.ContentType},
		{Name: "amqp$correlationId", Value: &m.CorrelationId}, {Name: expirationAttribute, Value: &m.Expiration}, {Name: "amqp$messageId", Value: &m.MessageId},
		{Name: "amqp$replyTo", Value: &m.ReplyTo}, {Name: "amqp$type", Value: &m.Type}, {Name: "amqp$userId", Value: &m.UserId},
	}
}

func describe(f flowfile.File, d *amqp.Delivery) {
	f.Set("amqp$exchange", d.Exchange)
	f.Set("amqp$routingKey", d.RoutingKey)
	f.Set("amqp$redelivered", strconv.FormatBool(d.Redelivered))
	for _, property := range textProperties(&amqp.Publishing{
		AppId: d.AppId, ContentEncoding: d.ContentEncoding, ContentType: d.ContentType, CorrelationId: d.CorrelationId,
		Expiration: d.Expiration, MessageId: d.MessageId, ReplyTo: d.ReplyTo, Type: d.Type, UserId: d.UserId,
	}) {
		if *property.Value != "" {
			f.Set(property.Name, *property.Value)
		}
	}
	if d.DeliveryMode != 0 {
		f.Set(modeAttribute, strconv.Itoa(int(d.DeliveryMode)))
	}
	if d.Priority != 0 {
		f.Set(priorityAttribute, strconv.Itoa(int(d.Priority)))
	}
	if !d.Timestamp.IsZero() {
		f.Set(timestampAttribute, strconv.FormatInt(d.Timestamp.UnixMilli(), 10))
	}
}

// readProperties is the reverse of describe.
func readProperties(f flowfile.File, m *amqp.Publishing) error {
	for _, property := range textProperties(m) {
		*property.Value = f.Get(property.Name)
		if err := checkShort(*property.Value); err != nil {
			return fmt.Errorf("%s: %w", property.Name, err)
		}
	}
	for _, number := range []struct {
		attribute   string
		least, most int64
		set         func(int64)
	}{
		{modeAttribute, 1, 2, func(n int64) { m.DeliveryMode = uint8(n) }},
		{priorityAttribute, 0, 255, func(n int64) { m.Priority = uint8(n) }},
		{timestampAttribute, 0, 1 << 53, func(n int64) { m.Timestamp = time.UnixMilli(n) }},
		{expirationAttribute, 0, 1 << 53, func(int64) {}},
	} {
		if text := f.Get(number.attribute); text != "" {
			n, err := strconv.ParseInt(text, 10, 64)
			if err != nil || n < number.least || n > number.most {
				return fmt.Errorf("%s is %q, and must be a whole number from %d to %d", number.attribute, text, number.least, number.most)
			}
			number.set(n)
		}
	}
	return nil
}
