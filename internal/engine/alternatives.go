package engine

import (
	"strings"

	"github.com/millrace/millrace/flowfile"
)

// alternatives says what to use in place of a type that Millrace lacks, by a part of its name. The first match wins.
var alternatives = [][2]string{
	{"Groovy", "rewrite the script in Python for ExecuteScript"},
	{"Scripted", "rewrite the script in Python for ExecuteScript"},
	{"Twitter", "call the service's API with InvokeHTTP"},
	{"Translate", "call the service's API with InvokeHTTP"},
	{"HDFS", "use the file processors on a mounted path, or InvokeHTTP with WebHDFS"},
	{"ORC", "write Parquet or Avro with ConvertRecord"},
	{"Hortonworks", "put the schemas in an AvroSchemaRegistry"},
	{"XQuery", "use EvaluateXPath"},
	{"TransformXml", "use an XMLReader with JoltTransformRecord, or run xsltproc with ExecuteStreamCommand"},
	{"Encrypt", "run gpg or age with ExecuteStreamCommand"},
	{"Decrypt", "run gpg or age with ExecuteStreamCommand"},
	{"Elasticsearch", "write with PutElasticsearchJson or PutElasticsearchRecord, and read its REST API with InvokeHTTP"},
	{"WebSocket", "use ListenHTTP or InvokeHTTP, if the other side can"},
	{"Listen", "have the sender post to ListenHTTP"},
}

// adviceFor ends the sentence that says that a type is unknown.
func (p *planner) adviceFor(c *config) string {
	name := flowfile.ShortType(c.typeName)
	for _, alternative := range alternatives {
		if strings.Contains(name, alternative[0]) {
			return "; " + alternative[1]
		}
	}
	switch {
	case c.version == "":
		return "; 'millrace components' lists the types"
	case !c.isService:
		return "; ExecuteScript, ExecuteStreamCommand or InvokeHTTP may do its work"
	}
	return ""
}
