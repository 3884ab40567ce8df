package engine

import "github.com/millrace/millrace/internal/flow"

const versionPrefix = "engine/version/"

// Version counts the edits that have changed one component, starting and stopping included.
type Version struct {
	Number int64 `json:"number"`
	// Client is the Edit.Client of the last of them.
	Client string `json:"client,omitempty"`
}

// Version returns a component's version, which lasts through restarts.
func (s *Snapshot) Version(id string) Version { return s.versions[id] }

func (e *Engine) readVersions() (map[string]Version, error) {
	versions := map[string]Version{}
	err := scanRecords(e, versionPrefix, func(id string, version *Version) { versions[id] = *version })
	return versions, err
}

// nextVersions returns the versions of a new snapshot's components.
func nextVersions(before, after *Snapshot, client string) map[string]Version {
	versions := map[string]Version{}
	for entry := range after.Doc.All() {
		version, known := before.versions[entry.ID]
		if !flow.Same(before.Index, after.Index, entry.ID) {
			versions[entry.ID] = Version{version.Number + 1, client}
		} else if known {
			versions[entry.ID] = version
		}
	}
	return versions
}

// keepVersions adds the versions that have moved or gone to the values that store a flow.
func keepVersions(values map[string][]byte, before, after map[string]Version) {
	for id := range before {
		if _, stays := after[id]; !stays {
			values[versionPrefix+id] = nil
		}
	}
	for id, version := range after {
		if version != before[id] {
			values[versionPrefix+id] = encode(version)
		}
	}
}
