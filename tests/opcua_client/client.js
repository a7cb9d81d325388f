// An OPC UA client that shares no code with the server. It takes a request a line, and answers each with a line of JSON.

import { createInterface } from "node:readline";
import ua from "node-opcua-client";

const { url, secure, password, fields } = JSON.parse(process.argv[2]);
const answer = (value) => console.log(`> ${JSON.stringify(value)}`);
const client = ua.OPCUAClient.create({
  endpointMustExist: false,
  connectionStrategy: { maxRetry: 0 },
  ...(secure && { securityMode: ua.MessageSecurityMode.SignAndEncrypt, securityPolicy: ua.SecurityPolicy.Basic256Sha256 }),
});
try {
  await client.connect(url);
  const session = await client.createSession(password ? { type: ua.UserTokenType.UserName, userName: "plc", password } : undefined);
  const events = [];
  const subscription = await session.createSubscription2({ requestedPublishingInterval: 50, publishingEnabled: true });
  const filter = ua.constructEventFilter(["EventType", ...fields.map((name) => `2:${name}`)]);
  const item = await subscription.monitor(
    { nodeId: "i=2253", attributeId: ua.AttributeIds.EventNotifier },
    { queueSize: 1000, filter },
    ua.TimestampsToReturn.Both,
  );
  item.on("changed", ([type, ...values]) =>
    events.push({ type: type.value.value, ...Object.fromEntries(fields.map((name, at) => [name, values[at].value])) }),
  );
  answer("connected");
  for await (const line of createInterface({ input: process.stdin })) {
    const { read, call, write, inputs } = JSON.parse(line);
    if (read) {
      const values = await session.read(read.map((name) => ({ nodeId: `ns=2;s=${name}`, attributeId: ua.AttributeIds.Value })));
      answer(values.map(({ value }) => [ua.DataType[value.dataType], value.value]));
    } else if (write) {
      const value = { value: { dataType: "UInt16", value: 1 } };
      answer((await session.write({ nodeId: `ns=2;s=${write}`, attributeId: ua.AttributeIds.Value, value })).name);
    } else if (call) {
      const inputArguments = inputs.map(([dataType, value]) => ({ dataType, value }));
      const result = await session.call({ objectId: "ns=2;s=Line", methodId: `ns=2;s=${call}`, inputArguments }).catch((error) => error);
      answer([result.statusCode?.name ?? result.message, ...(result.outputArguments ?? []).map((one) => one.value)]);
    } else answer(events);
  }
} catch (error) {
  answer(error.message);
}
process.exit();
