package nifi

import (
	"context"
	"runtime"
	"time"

	"github.com/millrace/millrace/internal/gather"
)

// machine is what one node, or all of them, have and use.
type machine struct {
	UsedHeap, Heap, Memory, FreeDisk, Disk int64
	Cores, Goroutines, Collections         int64
	Paused, Uptime                         time.Duration
}

func surveyMachines(cluster *gather.Cluster) gather.Survey[struct{}, machine] {
	started := time.Now()
	return gather.NewSurvey(cluster, "machine", gather.Glance, func(context.Context, struct{}) (machine, error) {
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		free, total := cluster.Engine().Repository().DiskSpace()
		return machine{
			UsedHeap: int64(memory.HeapAlloc), Heap: int64(memory.HeapSys), Memory: int64(memory.Sys), FreeDisk: int64(free), Disk: int64(total),
			Cores: int64(runtime.NumCPU()), Goroutines: int64(runtime.NumGoroutine()), Collections: int64(memory.NumGC),
			Paused: time.Duration(memory.PauseTotalNs), Uptime: time.Since(started),
		}, nil
	})
}

func (m machine) plus(other machine) machine {
	return machine{
		m.UsedHeap + other.UsedHeap, m.Heap + other.Heap, m.Memory + other.Memory, m.FreeDisk + other.FreeDisk, m.Disk + other.Disk,
		m.Cores + other.Cores, m.Goroutines + other.Goroutines, m.Collections + other.Collections,
		m.Paused + other.Paused, max(m.Uptime, other.Uptime),
	}
}

func (c *call) diagnostics() (object, error) {
	parts, _ := c.machines.All(c.r.Context(), struct{}{}).Answered(c.r.Context()) // this node's cannot fail
	var sum machine
	for _, part := range parts {
		sum = sum.plus(part.Result)
	}
	described, err := sumOrParts(c, "snapshot", sum.describe(), parts, machine.describe)
	return object{"systemDiagnostics": described}, err
}

func (m machine) describe() ordered {
	disk := object{"identifier": "default", "utilization": countText(percent(m.Disk-m.FreeDisk, m.Disk)) + ".0%"}
	snapshot := object{
		"heapUtilization": countText(percent(m.UsedHeap, m.Heap)) + ".0%", "availableProcessors": m.Cores, "totalThreads": m.Goroutines,
		"flowFileRepositoryStorageUsage": disk, "contentRepositoryStorageUsage": []object{disk}, "provenanceRepositoryStorageUsage": []object{disk},
		"garbageCollection": []object{{
			"name": "Go", "collectionCount": m.Collections, "collectionMillis": m.Paused.Milliseconds(), "collectionTime": durationText(m.Paused),
		}},
		"statsLastRefreshed": time.Now().Format(timeLayout), "uptime": durationText(m.Uptime),
		"versionInfo": object{"niFiVersion": currentBundle.Version, "osName": runtime.GOOS, "osArchitecture": runtime.GOARCH, "buildTag": "millrace"},
	}
	setSizes(disk, map[string]int64{"freeSpace": m.FreeDisk, "totalSpace": m.Disk, "usedSpace": m.Disk - m.FreeDisk})
	setSizes(snapshot, map[string]int64{
		"usedHeap": m.UsedHeap, "totalHeap": m.Heap, "maxHeap": m.Heap, "freeHeap": m.Heap - m.UsedHeap, "usedNonHeap": m.Memory - m.Heap,
	})
	return ordered{{"aggregateSnapshot", snapshot}}
}

func setSizes(in object, sizes map[string]int64) {
	for name, bytes := range sizes {
		in[name], in[name+"Bytes"] = sizeText(bytes), bytes
	}
}
