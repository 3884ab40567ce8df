package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/flowfile"
)

func componentsCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "components [NAME]",
		Short: "List the processors and controller services, or describe one",
		Args:  needs("at most one name", 0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			all, out := componentsOf(cmd), cmd.OutOrStdout()
			all = slices.DeleteFunc(all, func(c *flowfile.Component) bool { return c.Extension != nil })
			slices.SortFunc(all, func(a, b *flowfile.Component) int { return strings.Compare(a.Name(), b.Name()) })
			if len(args) == 0 {
				return listComponents(out, all, asJSON)
			}
			component := millrace.FindComponent(all, args[0])
			if component == nil {
				return fmt.Errorf("there is no component %q; 'millrace components' lists them", args[0])
			}
			if asJSON {
				return printJSON(out, component.Describe())
			}
			_, err := io.WriteString(out, component.Describe().Markdown())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func listComponents(out io.Writer, components []*flowfile.Component, asJSON bool) error {
	descriptions := make([]flowfile.Description, len(components))
	for i, component := range components {
		descriptions[i] = component.Describe()
	}
	if asJSON {
		return printJSON(out, descriptions)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, d := range descriptions {
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", d.Name, d.Kind, d.Summary()) // Flush reports a failed write
	}
	return table.Flush()
}
