// Steers the gripper's cyan finger to just above the yellow box of button-press-topdown-v3, by their places in the image.
//   simwire eval --policy 'exec:node client/js/example.js' --tasks button-press-topdown-v3 --renderer raster
import { Client } from "simwire";

/** @param {import("simwire").NdArray<Uint8Array>} image @param {(r: number, g: number, b: number) => boolean} matches */
function centre({ shape, data }, matches) {
  let [columns, rows, count] = [0, 0, 0];
  for (let pixel = 0; pixel < shape[0] * shape[1]; pixel++) {
    if (!matches(data[3 * pixel], data[3 * pixel + 1], data[3 * pixel + 2])) continue;
    columns += pixel % shape[1];
    rows += Math.floor(pixel / shape[1]);
    count++;
  }
  return count ? { column: columns / count, row: rows / count } : null;
}

/** @param {number} pixels */
const speed = (pixels) => Math.max(-1, Math.min(1, pixels / 20));

const client = new Client();
await client.play((observation, { started }) => {
  const [image] = Object.values(observation.images);
  const finger = centre(image, (r, g, b) => r < 80 && g > 150 && b > 150);
  const box = centre(image, (r, g, b) => r > 150 && g > 100 && b < 40);
  if (!finger || !box) return null;
  const action = Array(started.task_spec.action.size).fill(0); // each task has its own size, with a gripper last
  action[1] = speed(box.column - finger.column);
  action[2] = speed(finger.row - (box.row - 50));
  action[action.length - 1] = 1;
  return action;
});
client.close();
