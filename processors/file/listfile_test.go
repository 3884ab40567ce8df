package file

import (
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/flowfile"
	"github.com/millrace/millrace/flowfile/flowtest"
	"github.com/millrace/millrace/internal/transfer"
	"github.com/millrace/millrace/processors/record"
)

func TestListFileByTimestamps(t *testing.T) {
	in, at := t.TempDir(), time.Now().Add(-time.Hour).Truncate(time.Second)
	write(t, in, "z", "123", at.Add(-time.Hour))
	write(t, in, "b", "", at)
	r := flowtest.New(t, ListFile, flowtest.Props{"Input Directory": in}).Trigger()
	r.Want(flowfile.Success, 2)[0].WantAttr("file.size", "3").WantAttr(lastModifiedTime, at.Add(-time.Hour).Format(transfer.TimeLayout)).WantContent("")
	wantNames(t, r, "z", "b")

	write(t, in, "a", "", at)
	wantNames(t, r.Restart().Trigger(), "a")
	wantNames(t, r.Trigger())

	write(t, in, "future", "", at.Add(24*time.Hour))
	wantNames(t, r.Trigger(), "future")
	write(t, in, "b", "changed")
	wantNames(t, r.Trigger(), "b")
}

func TestListFileInBatchesKeepsLittleState(t *testing.T) {
	in, at := t.TempDir(), time.Now().Add(-24*time.Hour)
	for i := range transfer.ListingBatch + 50 {
		write(t, in, fmt.Sprint(i), "", at.Add(time.Duration(i/3)*time.Second))
	}
	r := flowtest.New(t, ListFile, flowtest.Props{"Input Directory": in}).Trigger()
	r.Want(flowfile.Success, transfer.ListingBatch+50)
	if wantNames(t, r.Clear().Trigger()); len(r.State()) > 5 {
		t.Errorf("the state has %d entries", len(r.State()))
	}
}

func TestListFileByEntitiesFindsLateArrivals(t *testing.T) {
	for target, first := range map[string][]string{"all": {"ancient", "new"}, "window": {"new"}} {
		in := t.TempDir()
		write(t, in, "ancient", "", time.Now().Add(-24*time.Hour))
		write(t, in, "new", "")
		r := flowtest.New(t, ListFile, flowtest.Props{"Input Directory": in, "listing-strategy": transfer.ByEntities, "et-initial-listing-target": target})
		wantNames(t, r.Trigger(), first...)
		write(t, in, "late", "", time.Now().Add(-2*time.Hour))
		wantNames(t, r.Trigger(), "late")
	}
}

func TestListFileWithoutTrackingAsRecords(t *testing.T) {
	in := t.TempDir()
	write(t, in, "a", "12")
	write(t, in, "b", "")
	r := flowtest.New(t, ListFile, flowtest.Props{"Input Directory": in, "Listing Strategy": transfer.NoTracking, "Record Writer": "json"}, flowtest.Service("json", record.JSONRecordSetWriter, nil))
	for _, listing := range r.Trigger().Trigger().Want(flowfile.Success, 2) {
		if listing.WantAttr(flowfile.RecordCount, "2"); !strings.Contains(listing.Content, `"directory":false,"size":2,`) {
			t.Errorf("got %s", listing.Content)
		}
	}
}

// The released form of the state, which must keep meaning the same.
func TestListFileKeepsTheFormOfItsState(t *testing.T) {
	in, at := t.TempDir(), time.UnixMilli(1700000000123).Add(456)
	write(t, in, "a", "123", at)
	want := map[string]string{
		"listing.timestamp":                            "1700000000023",
		"listing.selection":                            fmt.Sprintf(`[%+q "[^\\.].*" "<nil>" "true true 0s 2562047h47m16.854775807s 0 9223372036854775807"]`, in),
		fmt.Sprintf("file %q", filepath.Join(in, "a")): "1700000000123 456 3",
	}
	if got := flowtest.New(t, ListFile, flowtest.Props{"Input Directory": in}).Trigger().State(); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
