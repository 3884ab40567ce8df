package mongodb

import (
	"fmt"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

// reach says whether a write is for one document or for all that match: "one", "many", or an attribute's name.
type reach string

const updateModeAttribute = "mongodb.update.mode"

func reachProperty(field *reach, key, verb, byAttribute, attribute string) *flowfile.Property {
	return flowfile.Choice(field, key,
		flowfile.Opt("one", reach("one")).Display(verb+" One"),
		flowfile.Opt("many", reach("many")).Display(verb+" Many"),
		flowfile.Opt(byAttribute, reach(attribute)).Display("Use '"+attribute+"' attribute"),
	).Default("one").Doc("Whether it is for the first document that matches or for all. The attribute " + attribute + " can say one or many.")
}

func (r reach) choose(f flowfile.File, one, many action) (action, error) {
	mode := string(r)
	if mode != "one" && mode != "many" {
		mode = strings.ToLower(f.Get(mode))
	}
	switch mode {
	case "one":
		return one, nil
	case "many":
		return many, nil
	}
	return 0, fmt.Errorf("the attribute %s is %q, and must be one or many", r, mode)
}
