package dialect

import (
	"fmt"

	"github.com/millrace/millrace/flowfile/record"
)

// A Table is a table or view, spelled as in the catalogue.
type Table struct {
	Schema, Name string
	Columns      []Column
	// PrimaryKey names the key's columns. It is empty if there is no key.
	PrimaryKey []string
	// Transactional is false where a rollback does not undo writes, as in MyISAM.
	Transactional bool
	// Copyable is true where COPY, or a bulk copy, does what INSERT would: not in a view or a foreign table,
	// nor under rules or row security.
	Copyable bool
	// Isolated is true where a write is known to touch no other table: there are no foreign keys, triggers or rules.
	Isolated bool

	// storage lists the name, type and modifier of each PostgreSQL column.
	storage [][]string
}

// A Column is one column of a Table.
type Column struct {
	Name     string
	Type     Type
	Nullable bool
	// HasDefault is true if the database supplies a value when none is given.
	HasDefault bool
	// Generated is true if the database accepts no value but its own.
	Generated bool
	// Identity is true if SQL Server numbers the column, and takes a value only when told to.
	Identity bool
	// Unique is true for a MySQL column that is a unique key by itself.
	Unique bool
	// Bytewise is true for a MySQL column whose collation tells all text apart.
	Bytewise bool
	// StampsNull is true if the database would store the present time in place of NULL.
	StampsNull bool
}

// Required reports whether an insert must give the column a value.
func (c *Column) Required() bool { return !c.Nullable && !c.HasDefault }

// A Kind is a family of column types that take the same values.
type Kind uint8

// The kinds of column.
const (
	Other Kind = iota // read from text by the database: inet, ranges, geometry and the like
	Any               // keeps each value's own type, as SQLite does
	Boolean
	Integer
	Year
	Float
	Decimal
	Text
	Enum
	Binary
	Bit
	Date
	Time      // a time of day
	Duration  // a signed length of time: MySQL's TIME
	Interval  // PostgreSQL's interval, and its time with a zone
	Timestamp // a date and time without a zone
	Instant   // a point in time
	UUID
	JSON
	Array
	Nested // arrays, maps and tuples that the driver takes apart itself
)

// An IntervalField is the smallest field that an interval keeps.
type IntervalField uint8

// The fields. A time with a zone has none.
const (
	NoField IntervalField = iota
	Seconds
	Minutes
	Hours
	Days
	Months
	Years
)

// A Type says which values a column holds without changing them.
type Type struct {
	Kind Kind
	// Name is the type as the database prints it.
	Name string

	// Bits is the width of an Integer or a Float. A Decimal with Bits is stored as one of the two.
	Bits     int
	Unsigned bool
	// Precision is the number of digits of a Decimal or a Float; 0 means no declared limit.
	Precision int
	// Scale is the number of digits after the point, if there is a Precision, or after the second.
	Scale int
	// Length is the most characters of a Text, bytes of a Binary or bits of a Bit; 0 means no declared limit.
	Length int
	// LengthInBytes is true if the Length of a Text counts bytes.
	LengthInBytes bool
	// CodePage is that of a SQL Server Text that is not UTF-16.
	CodePage int
	// Fixed is true if every value has exactly Length.
	Fixed bool
	// DropsSpaces is true for a Text that forgets trailing spaces.
	DropsSpaces bool
	// Labels are the values of an Enum, where the database would not itself refuse all others.
	Labels []string
	// Element is the type of an Array's elements.
	Element *Type
	// Parts are the types of a composite's fields or, if IsRange, the one type of the bounds of a range or multirange.
	Parts   []Type
	IsRange bool
	// LeastField is that of an Interval.
	LeastField IntervalField

	// HoldsNUL, HoldsNaN, HoldsInfinity and HoldsZeroDate say which unusual values the type can store.
	HoldsNUL, HoldsNaN, HoldsInfinity, HoldsZeroDate bool
	// HoldsBytes is true for a Text that need not be UTF-8.
	HoldsBytes bool
	// Check, if set, refuses a value of the kind that this type would still change.
	Check func(v record.Value) error
	// CoercesText is true if text that looks like a number is stored as that number.
	CoercesText bool
	// LooseEquality is true if values with different bytes can be equal, as under a collation that ignores case.
	LooseEquality bool

	// OID identifies a PostgreSQL type whose binary form is not its text. It is 0 for all others.
	OID uint32
	// Cast names a PostgreSQL type without its modifier: a cast to varchar(5) would cut text silently.
	// For SQL Server it is the whole expression around a ?.
	Cast string
	// ParsedFromText is true for a PostgreSQL type that is sent as text but cannot take text in a binary COPY.
	ParsedFromText bool
}

// A NotFoundError reports a table that the catalogue does not have.
type NotFoundError struct{ Table TableName }

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("table %s was not found; check its spelling, its schema and the user's privileges", e.Table)
}
