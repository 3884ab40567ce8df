package repository

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A parcel carries FlowFiles to another data directory. It has a block, in which large content is replaced by its
// length, and then that content.

// WriteParcel writes items that the caller has taken. It needs no lock.
func (r *Repository) WriteParcel(out io.Writer, items []*Item) error {
	buffer := borrowBuffer()
	defer returnBuffer(buffer)
	e := encoder{out: *buffer}
	e.count(len(items))
	var large []Content
	for _, item := range items {
		data := item.Data
		if e.flag(data.Content.blob != nil) {
			e.signed(data.Content.length)
			large, data.Content = append(large, data.Content), Content{}
		}
		e.data(&data)
	}
	*buffer = e.out
	if err := WriteFrame(out, pack(e.out)); err != nil {
		return err
	}
	for _, content := range large {
		if err := r.copyContent(out, content); err != nil {
			return err
		}
	}
	return nil
}

func (r *Repository) copyContent(out io.Writer, content Content) error {
	in, err := r.Open(content)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.Copy(out, in)
	return err
}

// ReadParcel stores a parcel's content and returns its FlowFiles. The caller must Release their content, also after an
// error. It needs no lock.
func (r *Repository) ReadParcel(in io.Reader) ([]Data, error) {
	packed, err := ReadFrame(in)
	if err != nil {
		return nil, err
	}
	block, err := unpack(packed)
	if err != nil {
		return nil, err
	}
	d := decoder{in: block}
	files := make([]Data, d.count())
	for i := range files {
		var length int64
		if d.flag() {
			length = d.signed()
		}
		files[i] = d.data()
		if content := files[i].Content; length < 0 || content.length != int64(len(content.inline)) {
			return files, fmt.Errorf("%w: a parcel refers to content that it does not have", ErrDamaged)
		}
		if length > 0 && d.err == nil {
			if files[i].Content, err = r.storeContent(in, length); err != nil {
				return files, err
			}
		}
	}
	return files, d.err
}

func (r *Repository) storeContent(in io.Reader, length int64) (Content, error) {
	w := r.NewWriter()
	defer w.Discard()
	if copied, err := io.CopyBuffer(w, io.LimitReader(in, length), make([]byte, min(length, fileBuffer))); err != nil {
		return Content{}, err
	} else if copied < length {
		return Content{}, io.ErrUnexpectedEOF
	}
	return w.Finish()
}

// WriteFrame writes data after its length.
func WriteFrame(out io.Writer, data []byte) error {
	if _, err := out.Write(binary.BigEndian.AppendUint64(nil, uint64(len(data)))); err != nil {
		return err
	}
	_, err := out.Write(data)
	return err
}

// ReadFrame reverses WriteFrame.
func ReadFrame(in io.Reader) ([]byte, error) {
	const largest = 1 << 30
	var length uint64
	if err := binary.Read(in, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	if length > largest {
		return nil, fmt.Errorf("%w: a frame of %d bytes", ErrDamaged, length)
	}
	data := make([]byte, length)
	_, err := io.ReadFull(in, data)
	return data, err
}
