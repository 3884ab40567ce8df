package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/millrace/millrace"
	"github.com/millrace/millrace/processors"
)

func TestADirectoryOfFormat1OpensWhole(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	backup, err := os.ReadFile("testdata/format-1.backup")
	check(err)
	text, err := os.ReadFile("testdata/format-1.yaml")
	check(err)
	t.Chdir(t.TempDir())
	options := millrace.Options{DataDir: "data", Components: processors.All()}
	_, err = millrace.Restore(options, bytes.NewReader(backup))
	check(err)
	engine, err := millrace.Open(options)
	check(err)
	defer engine.Close()
	runs, err := engine.Runs(10)
	if check(err); len(runs) != 1 || runs[0].State != millrace.Failed || runs[0].InMotion != 4 {
		t.Fatalf("the stored runs are %+v", runs)
	}

	flow, err := millrace.ParseFlow("format-1.yaml", bytes.Replace(text, []byte("DISABLED"), []byte("ENABLED"), 1), millrace.ReadOptions{})
	check(err)
	check(engine.Load(t.Context(), flow, millrace.LoadOptions{}))
	_, err = engine.Run(t.Context(), millrace.RunOptions{})
	check(err)
	state, err := engine.State("count")
	check(err)
	var written []string
	names, _ := filepath.Glob("out/*")
	for _, name := range names {
		content, err := os.ReadFile(name)
		check(err)
		written = append(written, string(content))
	}
	slices.Sort(written)
	want := slices.Concat(slices.Repeat([]string{strings.Repeat("ab", 50000)}, 2), slices.Repeat([]string{"é\x01"}, 6))
	if state["n"] != "8" || !slices.Equal(written, want) {
		t.Errorf("the stored FlowFiles and a new run gave the state %v and %.20q", state, written)
	}
}
