// At each URL and in both versions: hears itself at every QoS, prints that, and leaves without a goodbye.
import { once } from "node:events";
import mqtt from "mqtt";

const [password, channel, ...urls] = process.argv.slice(2);

for (const url of urls) {
  for (const protocolVersion of [4, 5]) {
    const client = await mqtt.connectAsync(url, {
      protocolVersion,
      username: "any",
      password,
      will: { topic: `${channel}/will`, payload: "gone" },
      autoAssignTopicAlias: true,
      properties: { topicAliasMaximum: 4 },
    });
    await client.subscribeAsync(`${channel}/a`, { qos: 2 });
    for (const qos of [0, 1, 2]) {
      const heard = once(client, "message");
      await client.publishAsync(`${channel}/a`, String(qos), { qos, properties: { userProperties: { k: "v" } } });
      const [topic, payload, packet] = await heard;
      console.log(JSON.stringify([topic, packet.qos, String(payload), packet.properties?.userProperties ?? null]));
    }
    await client.endAsync(true);
  }
}
