package sqlload

import "github.com/millrace/millrace/flowfile"

// Properties let a user say what becomes of values that their column cannot hold.
func (p *Policy) Properties() []*flowfile.Property {
	refuse := flowfile.Opt("Refuse", false)
	return []*flowfile.Property{
		flowfile.Choice(&p.Round, "Excess Precision", refuse, flowfile.Opt("Round", true)).Default("Refuse").
			Doc("What to do with a number or time that has more digits after the point than its column, or a date that has a time of day."),
		flowfile.Choice(&p.NullZeroDates, "Zero Dates", refuse, flowfile.Opt("Store NULL", true)).Default("Refuse").
			Doc("What to do with MySQL's dates such as 0000-00-00. Under Refuse, a column that can hold them keeps them."),
		flowfile.Choice(&p.NUL, "NUL Characters",
			flowfile.Opt("Refuse", RefuseNUL), flowfile.Opt("Remove", RemoveNUL), flowfile.Opt("Replace", ReplaceNUL).Doc("With U+FFFD."),
		).Default("Refuse").Doc("What to do with the character U+0000, which PostgreSQL's text cannot hold."),
		flowfile.Choice(&p.NullNaN, "NaN and Infinity", refuse, flowfile.Opt("Store NULL", true)).Default("Refuse").
			Doc("What to do with these values where the column cannot hold them."),
		flowfile.Choice(&p.Pad, "Padding", refuse, flowfile.Opt("Allow", true)).Default("Refuse").
			Doc("What to do where a column of fixed length would drop a value's trailing spaces, or fill its bytes or bits up with zeros."),
		flowfile.Choice(&p.MergeKeys, "Similar Keys", refuse, flowfile.Opt("Merge", true)).Default("Refuse").
			Doc("What an upsert does when the table takes its key for that of a row which spells it otherwise, as with abc and ABC."),
	}
}
