package sql

import (
	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/internal/sqlload"
)

// policyProperties say what becomes of values that their column cannot hold.
func policyProperties(policy *sqlload.Policy) []*flowfile.Property {
	refuse := flowfile.Opt("Refuse", false)
	return []*flowfile.Property{
		flowfile.Choice(&policy.Round, "Excess Precision", refuse, flowfile.Opt("Round", true)).Default("Refuse").
			Doc("What to do with a number or time that has more digits after the point than its column, or a date that has a time of day."),
		flowfile.Choice(&policy.NullZeroDates, "Zero Dates", refuse, flowfile.Opt("Store NULL", true)).Default("Refuse").
			Doc("What to do with MySQL's dates such as 0000-00-00. Under Refuse, a column that can hold them keeps them."),
		flowfile.Choice(&policy.NUL, "NUL Characters",
			flowfile.Opt("Refuse", sqlload.RefuseNUL), flowfile.Opt("Remove", sqlload.RemoveNUL), flowfile.Opt("Replace", sqlload.ReplaceNUL).Doc("With U+FFFD."),
		).Default("Refuse").Doc("What to do with the character U+0000, which PostgreSQL's text cannot hold."),
		flowfile.Choice(&policy.NullNaN, "NaN and Infinity", refuse, flowfile.Opt("Store NULL", true)).Default("Refuse").
			Doc("What to do with these values where the column cannot hold them."),
		flowfile.Choice(&policy.Pad, "Padding", refuse, flowfile.Opt("Allow", true)).Default("Refuse").
			Doc("What to do where a column of fixed length would drop a value's trailing spaces, or fill its bytes or bits up with zeros."),
		flowfile.Choice(&policy.MergeKeys, "Similar Keys", refuse, flowfile.Opt("Merge", true)).Default("Refuse").
			Doc("What an upsert does when the table takes its key for that of a row which spells it otherwise, as with abc and ABC."),
	}
}
