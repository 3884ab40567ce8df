package repository

import (
	"bytes"
	"io"
	"testing"
)

func parcelOf(t failer, r *Repository, files []Data) []byte {
	var items []*Item
	for _, data := range files {
		items = append(items, &Item{Data: data})
	}
	var out bytes.Buffer
	must(t, r.WriteParcel(&out, items))
	return out.Bytes()
}

func release(t failer, r *Repository, files []Data) {
	r.Lock()
	for _, data := range files {
		r.Release(data.Content)
	}
	r.Unlock()
	must(t, cut(r))
}

// The block is fuzzed behind its checksum, which would stop nearly every change.
func FuzzReadParcel(f *testing.F) {
	r := open(f, Options{Dir: f.TempDir()})
	defer r.Close()
	var samples []Data
	for number, size := range []int{0, 3, MaxInline + 1} {
		content, err := r.storeContent(bytes.NewReader(contentFor(number, size+1)), int64(size+1))
		must(f, err)
		trail := &Trail{Runs: []uint64{7}, Failures: []Failure{{Component: "load", Reason: "bad", Attempts: 2}}}
		samples = append(samples, Data{ID: r.NextID(), Content: content, Trail: trail, Note: &Note{Home: "queue"}})
		packed, err := ReadFrame(bytes.NewReader(parcelOf(f, r, samples)))
		must(f, err)
		block, err := unpack(packed)
		must(f, err)
		f.Add(block, uint32(MaxInline+2))
		f.Add(block[:len(block)/2], uint32(1))
	}
	release(f, r, samples)
	f.Add([]byte{}, uint32(0))
	f.Add([]byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 8}, uint32(0)) // it names a file of the sender's
	f.Fuzz(func(t *testing.T, block []byte, following uint32) {
		var parcel bytes.Buffer
		must(t, WriteFrame(&parcel, pack(block)))
		parcel.Write(make([]byte, following%(4*MaxInline)))
		files, err := r.ReadParcel(&parcel)
		defer release(t, r, files)
		if err != nil {
			return
		}
		if len(block) == 0 {
			t.Error("an empty block was taken for a parcel")
		}
		again, err := r.ReadParcel(bytes.NewReader(parcelOf(t, r, files)))
		defer release(t, r, again)
		if must(t, err); len(again) != len(files) {
			t.Fatalf("%d FlowFiles came back as %d", len(files), len(again))
		}
		for i, data := range files {
			in, err := r.Open(again[i].Content)
			must(t, err)
			size, err := io.Copy(io.Discard, in)
			if must(t, in.Close()); err != nil || size != data.Content.Size() || again[i].ID != data.ID {
				t.Errorf("FlowFile %d of %d bytes came back as %d of %d: %v", data.ID, data.Content.Size(), again[i].ID, size, err)
			}
		}
	})
}
