package flowfile

import (
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/internal/expr"
	"github.com/millrace/millrace/internal/units"
)

// setting is one key's value, with its parameters filled in.
type setting struct {
	key      string
	text     string
	template *expr.Template // set where the value is evaluated for each FlowFile
	setup    *Setup
}

// Parsed binds a property that parse turns into a T, once.
func Parsed[T any](field *T, key string, parse func(string) (T, error)) *Property {
	return newProperty(key, kindOf[T](), func(s setting) error {
		value, err := parse(s.text)
		if err == nil {
			*field = value
		}
		return err
	})
}

func kindOf[T any]() Kind {
	switch any((*T)(nil)).(type) {
	case *int:
		return KindInteger
	case *time.Duration:
		return KindDuration
	}
	return KindText
}

// Text binds a property that is used as it is written.
func Text(field *string, key string) *Property {
	p := Parsed(field, key, ParseText)
	p.descriptor.KeepsEmpty = true
	return p
}

// Int binds a whole number that is at least least.
func Int(field *int, key string, least int) *Property {
	return Parsed(field, key, IntBetween(least, math.MaxInt))
}

// Bool binds true or false.
func Bool(field *bool, key string) *Property {
	p := Choice(field, key, Opt("true", true), Opt("false", false))
	p.descriptor.Kind = KindBoolean
	return p
}

// Duration binds a time period such as "30 sec".
func Duration(field *time.Duration, key string) *Property { return Parsed(field, key, ParseDuration) }

// DataSize binds an amount of data such as "10 MB", in bytes.
func DataSize(field *int64, key string) *Property {
	p := Parsed(field, key, ParseDataSize)
	p.descriptor.Kind = KindDataSize
	return p
}

// Option is one choice of a property, with what it means to the component.
type Option[T any] struct {
	allowed AllowedValue
	meaning T
}

// Opt makes a choice from NiFi's value for it.
func Opt[T any](value string, meaning T) Option[T] {
	return Option[T]{AllowedValue{Value: value, Display: value}, meaning}
}

// Display gives the name that forms show.
func (o Option[T]) Display(name string) Option[T] { o.allowed.Display = name; return o }

// Doc describes the choice.
func (o Option[T]) Doc(text string) Option[T] { o.allowed.Doc = text; return o }

// Alias gives the values that older NiFi versions used.
func (o Option[T]) Alias(values ...string) Option[T] { o.allowed.Aliases = values; return o }

// Unsupported marks a choice of NiFi's that is not implemented.
func (o Option[T]) Unsupported() Option[T] { o.allowed.Unsupported = true; return o }

// Choice binds a property that has a fixed set of values.
func Choice[T any](field *T, key string, options ...Option[T]) *Property {
	p := newProperty(key, KindChoice, func(s setting) error {
		for _, option := range options {
			if option.allowed.Value == s.text {
				*field = option.meaning
			}
		}
		return nil
	})
	for _, option := range options {
		p.descriptor.Values = append(p.descriptor.Values, option.allowed)
	}
	return p
}

// OneOf is Choice where each value means itself.
func OneOf(field *string, key string, values ...string) *Property {
	options := make([]Option[string], len(values))
	for i, value := range values {
		options[i] = Opt(value, value)
	}
	return Choice(field, key, options...)
}

// PerFile binds a property whose expressions see the FlowFile. Parse checks a constant at validation, and runs
// again only when the evaluated text changes.
func PerFile[T any](field *Value[T], key string, parse func(string) (T, error)) *Property {
	p := newProperty(key, kindOf[T](), func(s setting) (err error) {
		*field, err = newValue(s, parse)
		return err
	})
	p.descriptor.Expressions = FileExpression
	return p
}

// Expression is PerFile for text.
func Expression(field *Value[string], key string) *Property {
	p := PerFile(field, key, nil)
	p.descriptor.KeepsEmpty = true
	return p
}

// Service binds a reference to a controller service whose *C implements the interface T.
func Service[T any](field *T, key string) *Property {
	return ServiceWhere(field, key, func(T) bool { return true })
}

// ServiceWhere is [Service] for those of type T that suit, such as the ones with either of two interfaces.
func ServiceWhere[T any](field *T, key string, suits func(T) bool) *Property {
	api := reflect.TypeFor[T]().Name()
	p := newProperty(key, KindService, func(s setting) error {
		service, err := s.setup.Service(s.text)
		if err != nil {
			return err
		}
		wanted, ok := service.(T)
		if !ok || !suits(wanted) {
			return fmt.Errorf("the service is not a %s", api)
		}
		*field = wanted
		return nil
	})
	p.descriptor.ServiceAPI = api
	p.descriptor.accepts = func(service any) bool { wanted, ok := service.(T); return ok && suits(wanted) }
	return p
}

// Named is a user-defined property.
type Named[T any] struct {
	Name  string
	Value T
}

// Dynamic collects the user-defined properties in name order. Each is bound by as, which is given a field and a
// key like [Text], [Expression] and [Service] are. The label says what a key stands for, such as "Attribute name".
func Dynamic[T any](field *[]Named[T], label string, as func(field *T, key string) *Property) *Property {
	var entry T
	p := as(&entry, label)
	bindEntry := p.bind
	p.bind = func(s setting) error {
		entry = *new(T)
		if err := bindEntry(s); err != nil {
			return err
		}
		*field = append(*field, Named[T]{s.key, entry})
		return nil
	}
	p.descriptor.Dynamic, p.descriptor.KeepsEmpty = true, true
	return p
}

// ParseText accepts any text.
func ParseText(text string) (string, error) { return text, nil }

// ParseBool reads true or false, in any case.
func ParseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// IntBetween returns a parser of whole numbers within bounds.
func IntBetween(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		number, err := strconv.Atoi(strings.TrimSpace(text))
		switch {
		case err != nil:
			return 0, fmt.Errorf("%q is not a whole number", text)
		case number < least:
			return 0, fmt.Errorf("%d is less than %d", number, least)
		case number > most:
			return 0, fmt.Errorf("%d is more than %d", number, most)
		}
		return number, nil
	}
}

// ParseDuration reads a time period in any of NiFi's spellings.
func ParseDuration(text string) (time.Duration, error) { return units.ParseDuration(text) }

// ParseDataSize reads an amount of data in any of NiFi's spellings.
func ParseDataSize(text string) (int64, error) { return units.ParseDataSize(text) }
