package cache_test

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/processors/cache"
)

var keepOriginal = flowtest.Props{"Cache Entry Identifier": "${key}", "Distributed Cache Service": "client", "Cache update strategy": "keeporiginal"}

// seen offers each letter as a key, and returns those that the cache already had.
func seen(r *flowtest.Runner, keys string) (found string) {
	for key := range strings.SplitSeq(keys, "") {
		r.Clear()
		r.Send("value", flowtest.Attrs{"key": key})
		if len(r.All(flowfile.Failure)) > 0 {
			found += key
		}
	}
	return found
}

func TestServerBoundsTheCacheOfItsPort(t *testing.T) {
	for strategy, want := range map[string]string{"Least Frequently Used": "aaba", "Least Recently Used": "aab", "First In, First Out": "aab"} {
		r := flowtest.New(t, cache.PutDistributedMapCache, keepOriginal,
			flowtest.Service("client", cache.MapCacheClientService, flowtest.Props{"Server Hostname": "node-1", "Server Port": "1"}),
			flowtest.Service("other", cache.MapCacheServer, nil),
			flowtest.Service("server", cache.MapCacheServer, flowtest.Props{"Port": "1", "Maximum Cache Entries": "2", "Eviction Strategy": strategy}))
		got := seen(r, "abaab")
		if got += seen(r, "ca"); got != want {
			t.Errorf("%s: found %q, want %q", strategy, got, want)
		}
	}
}

func TestUseKeepsAnEntryUnlessFirstInFirstOut(t *testing.T) {
	for strategy, want := range map[string]string{"Least Recently Used": "aa", "First In, First Out": "a"} {
		r := flowtest.New(t, cache.PutDistributedMapCache, keepOriginal,
			flowtest.Service("client", cache.MapCacheClientService, flowtest.Props{"Server Hostname": "localhost"}),
			flowtest.Service("server", cache.MapCacheServer, flowtest.Props{"Maximum Cache Entries": "2", "Eviction Strategy": strategy}))
		if got := seen(r, "abaca"); got != want {
			t.Errorf("%s: found %q, want %q", strategy, got, want)
		}
	}
}

func TestCacheWithoutServerSurvivesRestart(t *testing.T) {
	r := flowtest.New(t, cache.PutDistributedMapCache, keepOriginal,
		flowtest.Service("client", cache.MapCacheClientService, flowtest.Props{"Server Hostname": "127.0.0.1"}))
	seen(r, "ab")
	r.Restart()
	if got := seen(r, "abc"); got != "ab" {
		t.Errorf("found %q", got)
	}
}

// ownCache is an embedder's service, which has only the methods of cache.Service.
type ownCache map[string]string

func (c *ownCache) In(flowfile.Tx) cache.Map { return *c }

func (c ownCache) Get(key string) (string, bool) { value, found := c[key]; return value, found }
func (c ownCache) Put(key, value string)         { c[key] = value }
func (c ownCache) Remove(key string)             { delete(c, key) }
func (ownCache) Topic(key string) string         { return key }

func TestAnEmbeddersCacheServesTheProcessors(t *testing.T) {
	entries := ownCache{}
	own := flowtest.Service("client", flowfile.DefineService(flowfile.ServiceSpec[ownCache]{
		Type: "OwnCache", Prepare: func(c *ownCache, _ *flowfile.Setup) error { *c = entries; return nil },
	}), nil)
	if got := seen(flowtest.New(t, cache.PutDistributedMapCache, keepOriginal, own), "aba"); got != "a" {
		t.Errorf("found %q", got)
	}
	fetch := flowtest.Props{"Cache Entry Identifier": "b", "Distributed Cache Service": "client"}
	flowtest.New(t, cache.FetchDistributedMapCache, fetch, own).Send("").One(flowfile.Success).WantContent("value")
	signal := flowtest.Props{"Release Signal Identifier": "done", "Distributed Cache Service": "client"}
	flowtest.New(t, cache.Notify, signal, own).Send("").One(flowfile.Success)
	flowtest.New(t, cache.Wait, signal, own).Send("").One(flowfile.Success)

	flowtest.Invalid(t, cache.FetchDistributedMapCache, fetch, "is not a", flowtest.Service("client", cache.MapCacheServer, nil))
}

// The engine bounds the memory of Each, paces its producer, and undoes only the input that fails.
func TestTheBuiltInCacheTakesOneFlowFileAtATime(t *testing.T) {
	service, _ := cache.MapCacheClientService.Configure(flowfile.Setup{Properties: flowtest.Props{"Server Hostname": "localhost"}})
	for _, component := range []*flowfile.Component{cache.DetectDuplicate, cache.PutDistributedMapCache, cache.FetchDistributedMapCache} {
		instance, report := component.Configure(flowfile.Setup{
			Properties: flowtest.Props{"Cache Entry Identifier": "a", "Distributed Cache Service": "client"}, HasInput: true,
			Service: func(string) (any, error) { return service.Value, nil },
		})
		if instance.Each == nil || instance.Batch != nil {
			t.Errorf("%s takes batches: %v", component.Name(), report.Problems)
		}
	}
}

func TestAClusterRefusesACacheThatAllNodesWouldShare(t *testing.T) {
	server, _ := cache.MapCacheServer.Configure(flowfile.Setup{})
	for _, component := range []*flowfile.Component{cache.MapCacheClientService, cache.SetCacheClientService} {
		for host, shared := range map[string]bool{"node-1": true, "10.0.0.1": true, "localhost": false, "::1": false, "${hostname()}": false} {
			_, report := component.Configure(flowfile.Setup{
				Clustered: true, Properties: flowtest.Props{"Server Hostname": host}, Peer: func(string, string) any { return server.Value },
			})
			if refused := len(report.Problems) > 0; refused != shared || refused && !strings.Contains(report.Problems[0].Reason, "Use Redis") {
				t.Errorf("%s of %s: %v", component.Name(), host, report.Problems)
			}
		}
	}
}
