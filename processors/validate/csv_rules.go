package validate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/millrace/millrace/internal/javaorder"
	"github.com/millrace/millrace/internal/javaregex"
	"github.com/millrace/millrace/internal/javatime"
)

// A rule is one column's entry in a schema.
type rule struct {
	// want completes "the cell must ...".
	want        string
	allowsEmpty bool
	// newTest makes the test for one FlowFile, since some remember its earlier cells.
	newTest func() func(cell string) bool
	// pattern takes the place of the test, since a search can run out of time.
	pattern *javaregex.Regexp
}

func plainRule(want string, test func(string) bool) rule {
	return rule{want: want, newTest: func() func(string) bool { return test }}
}

func anything(string) bool { return true }

func freeColumn() rule {
	return rule{allowsEmpty: true, newTest: func() func(string) bool { return anything }}
}

// parseRules splits a schema at the commas that lie outside parentheses and quotes.
func parseRules(schema string) (rules []rule, err error) {
	for rest := schema; ; {
		if rest = strings.TrimLeft(rest, ", \t\r\n"); rest == "" {
			break
		}
		end := ruleEnd(rest)
		parsed, err := parseRule(rest[:end])
		if err != nil {
			return nil, fmt.Errorf("column %d, %.80s: %w", len(rules)+1, rest[:end], err)
		}
		rules, rest = append(rules, parsed), rest[end:]
	}
	if len(rules) == 0 {
		return nil, errors.New("the schema names no column")
	}
	return rules, nil
}

// ruleEnd falls back on counting every parenthesis where the quotes do not pair up, as in a pattern that holds a quote.
func ruleEnd(text string) int {
	for _, heedQuotes := range []bool{true, false} {
		depth, quoted := 0, false
		for i, c := range text {
			switch {
			case c == '"' && heedQuotes:
				if !quoted && !strings.ContainsAny(text[max(i-1, 0):i], "(, ") {
					depth = math.MaxInt32
				}
				quoted = !quoted
			case quoted:
			case c == ',' && depth == 0:
				return i
			case c == '(':
				depth++
			case c == ')':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
	}
	return len(text)
}

func parseRule(text string) (rule, error) {
	name, argument, hasArgument := strings.Cut(strings.TrimSpace(text), "(")
	argument, closed := strings.CutSuffix(argument, ")")
	if hasArgument && !closed {
		return rule{}, errors.New("a parenthesis is not closed")
	}
	name, argument = strings.ToLower(strings.TrimSpace(name)), strings.TrimSpace(argument)
	found, ok := ruleWithoutArgument(name)
	if !ok {
		return ruleWithArgument(name, argument)
	} else if argument != "" {
		return rule{}, errors.New("it takes no argument")
	}
	return found, nil
}

func ruleWithoutArgument(name string) (rule, bool) {
	switch name {
	case "null":
		return freeColumn(), true
	case "notnull", "strnotnullorempty":
		return plainRule("hold a value", anything), true
	case "parseint":
		return plainRule("be a whole number of 32 bits", func(cell string) bool { _, err := parseWhole(cell, 32); return err == nil }), true
	case "parselong":
		return plainRule("be a whole number of 64 bits", func(cell string) bool { _, err := parseWhole(cell, 64); return err == nil }), true
	case "parsedouble":
		return plainRule("be a number", func(cell string) bool { _, err := parseDouble(cell); return err == nil }), true
	case "parsebigdecimal":
		return plainRule("be a decimal number", isDecimal), true
	case "parsebool":
		words := []string{"1", "true", "t", "y", "0", "false", "f", "n"}
		return plainRule("be one of "+strings.Join(words, ", "), func(cell string) bool { return slices.Contains(words, strings.ToLower(cell)) }), true
	case "parsechar":
		return plainRule("be one character", func(cell string) bool { return javaLength(cell) == 1 }), true
	case "unique":
		return rule{want: "differ from those above it", newTest: distinctBy(strings.Clone)}, true
	case "uniquehashcode":
		return rule{want: "differ in its hash code from those above it", newTest: distinctBy(javaorder.Hash)}, true
	case "equals":
		return rule{want: "equal the first of its column", allowsEmpty: true, newTest: sameAsFirst}, true
	}
	return rule{}, false
}

func ruleWithArgument(name, argument string) (rule, error) {
	wholes := func() ([]int64, error) {
		return parseList(argument, func(text string) (int64, error) { return parseWhole(text, 64) })
	}
	words := strings.Split(strings.ReplaceAll(argument, `"`, ""), ",")
	for i := 1; i < len(words); i++ {
		words[i] = strings.TrimLeft(words[i], " ")
	}
	for len(words) > 1 && words[len(words)-1] == "" {
		words = words[:len(words)-1]
	}
	containsAny := func(cell string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(cell, word) })
	}
	switch name {
	case "optional":
		return optionalRule(argument)
	case "parsedate", "strregex":
		return patternRule(name, argument)
	case "strlen":
		lengths, err := wholes()
		return plainRule("have a length of "+argument, func(cell string) bool { return slices.Contains(lengths, javaLength(cell)) }), err
	case "requirehashcode":
		codes, err := wholes()
		return plainRule("have a hash code of "+argument, func(cell string) bool { return slices.Contains(codes, int64(javaorder.Hash(cell))) }), err
	case "strminmax":
		bounds, err := wholes()
		return rangeRule("have a length", bounds, err, func(cell string) (int64, error) { return javaLength(cell), nil })
	case "lminmax":
		bounds, err := wholes()
		return rangeRule("be a whole number", bounds, err, func(cell string) (int64, error) { return parseWhole(cell, 64) })
	case "dminmax":
		bounds, err := parseList(argument, parseDouble)
		return rangeRule("be a number", bounds, err, parseDouble)
	case "forbidsubstr", "requiresubstr", "isincludedin":
		if argument == "" {
			return rule{}, errors.New("it takes a list of texts")
		} else if name == "isincludedin" {
			return plainRule("be one of "+argument, func(cell string) bool { return slices.Contains(words, cell) }), nil
		} else if name == "requiresubstr" {
			return plainRule("contain one of "+argument, containsAny), nil
		}
		return plainRule("contain none of "+argument, func(cell string) bool { return !containsAny(cell) }), nil
	}
	return rule{}, errors.New("there is no such rule")
}

func optionalRule(argument string) (rule, error) {
	if strings.HasPrefix(strings.ToLower(argument), "optional") {
		return rule{}, errors.New("it is optional already")
	}
	inner, err := parseRule(argument)
	return rule{want: inner.want, pattern: inner.pattern, allowsEmpty: true, newTest: func() func(string) bool {
		test := inner.newTest()
		return func(cell string) bool { return cell == "" || test(cell) }
	}}, err
}

func patternRule(name, argument string) (rule, error) {
	if len(argument) < 2 || !strings.ContainsAny(argument[:1], `"'`) || argument[len(argument)-1] != argument[0] {
		return rule{}, errors.New("it takes a pattern in quotes")
	}
	pattern := argument[1 : len(argument)-1]
	if name == "strregex" {
		compiled, err := javaregex.Compile(pattern, 0)
		matching := plainRule("match "+pattern, anything)
		matching.pattern = compiled
		return matching, err
	}
	layout, err := javatime.Compile(pattern, javatime.SimpleDateFormat)
	return plainRule("be a date like "+pattern, func(cell string) bool {
		parsed, err := layout.ParseFields(cell)
		return err == nil && !parsed.Adjusted && !parsed.Loose
	}), err
}

func rangeRule[T int64 | float64](want string, bounds []T, err error, measure func(string) (T, error)) (rule, error) {
	if err != nil || len(bounds) != 2 || bounds[0] > bounds[1] {
		return rule{}, errors.New("it takes the least number and then the greatest")
	}
	return plainRule(fmt.Sprintf("%s from %v to %v", want, bounds[0], bounds[1]), func(cell string) bool {
		value, err := measure(cell)
		return err == nil && bounds[0] <= value && value <= bounds[1]
	}), nil
}

func distinctBy[K comparable](key func(string) K) func() func(string) bool {
	return func() func(string) bool {
		seen := map[K]struct{}{}
		return func(cell string) bool {
			before := len(seen)
			seen[key(cell)] = struct{}{}
			return len(seen) > before
		}
	}
}

func sameAsFirst() func(string) bool {
	var first *string
	return func(cell string) bool {
		if first == nil {
			first = new(strings.Clone(cell))
		}
		return cell == *first
	}
}

func parseList[T any](text string, parse func(string) (T, error)) (list []T, err error) {
	for item := range strings.SplitSeq(text, ",") {
		value, err := parse(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("%q is not a number", item)
		}
		list = append(list, value)
	}
	return list, nil
}

// javaLength counts UTF-16 units.
func javaLength(text string) (length int64) {
	for _, c := range text {
		length += int64(utf16.RuneLen(c))
	}
	return length
}

// asciiDigits respells the digits of other scripts, which Java takes in whole numbers and decimals.
func asciiDigits(text string) string {
	return strings.Map(func(c rune) rune {
		if c > unicode.MaxASCII {
			for _, digits := range unicode.Nd.R16 {
				if c >= rune(digits.Lo) && c <= rune(digits.Hi) {
					return '0' + (c-rune(digits.Lo))%10
				}
			}
		}
		return c
	}, text)
}

func parseWhole(text string, bits int) (int64, error) {
	return strconv.ParseInt(asciiDigits(text), 10, bits)
}

func isDecimal(text string) bool {
	text = asciiDigits(text)
	_, err := strconv.ParseFloat(text, 64)
	return strings.Trim(text, "0123456789+-.eE") == "" && !errors.Is(err, strconv.ErrSyntax)
}

// parseDouble takes Java's spellings: spaces around the number, a type's letter after it, and only NaN and Infinity as words.
func parseDouble(text string) (float64, error) {
	text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' })
	if word := strings.TrimLeft(text, "+-"); word == "NaN" && len(text) <= len("-NaN") {
		return math.NaN(), nil
	} else if word != "Infinity" {
		if strings.ContainsAny(text, "_nN") {
			return 0, strconv.ErrSyntax
		} else if last := len(text) - 1; last > 0 && strings.ContainsAny(text[last:], "dDfF") {
			text = text[:last]
		}
	}
	value, err := strconv.ParseFloat(text, 64)
	if errors.Is(err, strconv.ErrRange) {
		return value, nil
	}
	return value, err
}
