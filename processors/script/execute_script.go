package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/millrace/millrace/flowfile"
)

const engineKey = "Script Engine"

type scriptConfig struct {
	runner
	body, modules string
	variables     []flowfile.Named[flowfile.Value[string]]
}

// ExecuteScript runs a Python script on the session.
var ExecuteScript = flowfile.Define(flowfile.Spec[scriptConfig]{
	Type: "org.apache.nifi.processors.script.ExecuteScript",
	Doc: "Runs a Python script that takes, makes, changes and routes FlowFiles. " +
		"The script sees session, context, log, REL_SUCCESS, REL_FAILURE and the user-defined properties.",
	Tags: []string{"script", "python", "jython", "execute"},
	Differences: []string{
		"Scripts run in CPython 3, with the Python 2 habits and the Java classes that Jython scripts commonly use. Other languages are not supported.",
		"When a script raises an exception, crashes or outlasts Script Timeout, its input goes to failure unchanged, with the cause. NiFi tries it again for ever.",
		"State is committed and rolled back with the session. In NiFi, changes made through context.getStateManager() stay when the script fails.",
		"A FlowFile that the script rolls back returns to the end of its queue.",
		scopeDifference,
	},
	Stateful: "Whatever the script stores. Keys of Scope.LOCAL start with \"local:\".",
	Properties: func(c *scriptConfig) []*flowfile.Property {
		engines := []flowfile.Option[bool]{
			flowfile.Opt("python", true).Alias("jython").Doc("A script written for NiFi's Jython: Python 2 habits apply, and 7 / 2 is 3."),
			flowfile.Opt("python3", false).Doc("Python 3 as it is."),
		}
		for _, name := range []string{"Groovy", "Clojure", "ECMAScript", "lua", "ruby"} {
			engines = append(engines, flowfile.Opt(name, false).Unsupported())
		}
		return []*flowfile.Property{
			flowfile.Choice(&c.program.Jython, engineKey, engines...).Alias("Script Language").Default("python3").Required().
				Doc("The language of the script."),
			flowfile.Text(&c.program.Path, "Script File").Env().Doc("A file with the script, read when the processor starts. Set this or Script Body."),
			flowfile.Text(&c.body, "Script Body").Syntax("python").Doc("The script itself. Set this or Script File."),
			flowfile.Text(&c.modules, "Module Directory").Env().Doc("Folders or archives to import Python 3 modules from, separated by commas."),
			c.timeoutProperty(),
			flowfile.Dynamic(&c.variables, "Variable name", flowfile.Expression).
				Doc("A variable of the script. Read it with getValue(), or evaluateAttributeExpressions(flowFile).getValue()."),
		}
	},
	Relationships: []flowfile.Relationship{
		flowfile.Success.Doc("What the script transfers to REL_SUCCESS."),
		flowfile.Failure.Doc("What the script transfers to REL_FAILURE, and the inputs of a script that failed."),
	},
	Migrate: func(properties map[string]string, from flowfile.Origin) {
		if from.Version != "" && properties[engineKey] == "" && properties["Script Language"] == "" {
			properties[engineKey] = "Groovy" // an export that names no language is not Python
		}
	},
	Prepare: prepareScript,
	Start:   startScript,
	Stop:    func(c *scriptConfig) { c.stop() },
	Source:  func(ctx context.Context, c *scriptConfig, tx flowfile.Tx) error { return c.source(ctx, tx) },
	Batch:   func(ctx context.Context, c *scriptConfig, tx flowfile.Tx) error { return c.batch(ctx, tx) },
})

func prepareScript(c *scriptConfig, setup *flowfile.Setup) error {
	if (c.body == "") == (c.program.Path == "") {
		return errors.New("set one of Script File and Script Body")
	}
	c.prepare(setup)
	c.program.Op, c.program.Source = "script", c.body
	c.chooseScope(setup)
	for path := range strings.SplitSeq(c.modules, ",") {
		if path = strings.TrimSpace(path); strings.HasSuffix(strings.ToLower(path), ".jar") {
			setup.Refuse("Module Directory", fmt.Errorf("the Java library %s: %w", path, flowfile.ErrUnsupported))
		} else if path != "" {
			c.program.Modules = append(c.program.Modules, path)
		}
	}
	for i := range c.variables {
		c.addExpression(c.variables[i].Name, &c.variables[i].Value)
	}
	return nil
}

func startScript(ctx context.Context, c *scriptConfig, host flowfile.Host) error {
	if c.program.Path != "" {
		source, err := os.ReadFile(c.program.Path)
		if err != nil {
			return fmt.Errorf("read the Script File: %w", err)
		}
		c.program.Source = string(source)
	}
	return c.start(ctx, host)
}
